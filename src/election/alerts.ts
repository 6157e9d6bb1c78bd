import { type AlertRule, promDuration, type RuleContext, ruleArea, seconds, type Threshold } from '../core/rule.ts';
import { thresholds as limits } from '../findings/thresholds.ts';
import { verdictMetrics as verdicts } from '../fleet/metrics.ts';
import { addRouting, type ElectionAlert, expectedMembers, gravest } from './alert-parts.ts';
import { leaderMetrics as metrics } from './metrics.ts';
import { leaderAlerts } from './no-leader-alerts.ts';

const thresholds = {
  split_brain_hold: seconds(
    limits.overlapHold,
    'How long MultipleLeaders, StaleLeader and TermWentBackward stay after the last evidence.',
  ),
  lasting_split: seconds(
    90,
    "How long a split must last to page with no hub. Keep it above the scrape interval, and above twice the skew between the scrapers' clocks.",
  ),
  superseded_for: seconds(30, 'How long a fenced leader of an older term may linger.'),
  no_leader_for: seconds(120, 'How long an election may be without a known leader.'),
  leader_unreachable_for: seconds(120, 'How long a former leader may be silent while another leads.'),
  underwatched_for: seconds(300, 'How long an election may be watched too poorly to rule out a split brain.'),
  store_conflict_for: seconds(30, 'How long a store may name several holders.'),
  flapping_takeovers: { default: 4, unit: 'number', help: 'How many takeovers in 10 minutes are not yet flapping.' },
  lease_margin_share: {
    default: limits.leaseMarginShare,
    unit: 'number',
    help: 'The share of `lease_margin` that clock skew may use.',
  },
  detection_floor_factor: {
    default: limits.floorFactor,
    unit: 'number',
    help: 'How many times its usual size the detection floor may be. A value under 2 acts as 2.',
  },
} satisfies Record<string, Threshold>;

type Context = RuleContext<keyof typeof thresholds>;

/** On a line of its own, at the depth of the expressions below. */
const indented = (expr: string) => `
          ${expr}
        `;

const SPLIT_BRAIN = {
  alert: 'MultipleLeaders',
  severity: 'critical',
  summary: 'Two members of an election provably led at the same time.',
} as const;

function splitBrainAlerts(context: Context): ElectionAlert[] {
  const { series, scoped, ofAgents, thresholds } = context;
  const election = scoped('election');
  const hold = thresholds.split_brain_hold;
  const age = series(verdicts.overlapAge);
  const relays = series(verdicts.relays);
  const leading = `last_over_time(${series(metrics.leading)}[${promDuration(thresholds.lasting_split / 2)}])`;
  return [
    {
      ...SPLIT_BRAIN,
      comment: `
        A hub, or a daemon that sees both members, exports each proven overlap for 23 hours.
        It fires while it is recent, or new here: an overlap during an outage of Prometheus still pages, once.
        An observer's series is left out while a hub pages in its place. The 5m bridge a hub's restart.
        bottomk keeps one series of it, since two hubs may word it differently.`,
      expr: `
        bottomk by(${scoped('overlap')}) (1, min by(${election}, overlap, members, stale_member, text, url, ${context.routing}) (
          ${ofAgents(`${age} < ${hold}
          or on(overlap, judge) last_over_time(${age}[5m]) < ${hold}
          or ${age} unless on(overlap) last_over_time(${age}[1d] offset ${promDuration(hold)})`)}
          unless on(judge) (${relays} > 0 or last_over_time(${relays}[5m]) > 1)
        ))`,
      labels: { members: '', stale_member: '', text: '', url: '' },
      description: '{{ $labels.text }}',
      annotations: {
        members: '{{ $labels.members }}',
        stale_member: '{{ $labels.stale_member }}',
        timeline_url: '{{ $labels.url }}',
      },
    },
    {
      ...SPLIT_BRAIN,
      comment: `
        The backstop, for when no daemon sees both claims: two servers have each led without a break for lasting_split.
        Only fresh samples count, since a dead agent's last push stays in view. Two addresses of a server count once.
        Leaders that are fenced count only within one term.`,
      expr: `
        max by (${election}) (count by (${scoped('election', 'fenced_term')}) (group by (${scoped('election', 'fenced_term', 'server_id')}) (
          ${leading} > ${thresholds.lasting_split}
        )))
        ${addRouting(context)}
        > 1
        unless on (${election})
          ${ofAgents(`last_over_time(${series(verdicts.claimants)}[5m])`)}`,
      keepFiringFor: promDuration(hold),
      labels: { overlap: 'lasting' },
      description: `In {{ $labels.election }}, {{ $value }} members have each led for over ${promDuration(thresholds.lasting_split)} at once. No hub sees both, so which one is stale cannot be told.`,
      action: 'Stop neither until you have found out which should lead: stopping the wrong one loses its writes.',
    },
    {
      alert: 'StaleLeader',
      comment: 'The daemon asks the store before and after the member, so a handover between the reads does not count.',
      expr: `
        ${gravest(context, indented(series(metrics.staleAge)), { subject: 'election, member', least: true })} < ${hold}`,
      severity: 'warning',
      summary: "A member claimed the lead while the election's store named another.",
      description:
        'In election {{ $labels.election }}, {{ $labels.member }} claimed the lead {{ humanizeDuration $value }} ago while the store named another holder.',
      action: 'Run `skewwatch check`; if it still claims and the holder is really another member, stop or fence it.',
    },
    {
      alert: 'SupersededLeader',
      comment: 'The system refuses the writes of an older term, so this is no split brain unless it lingers.',
      expr: `
        ${gravest(context, indented(ofAgents(series(verdicts.superseded))), { subject: 'election, member' })} > ${thresholds.superseded_for}`,
      severity: 'warning',
      summary: 'A fenced leader of an older term goes on claiming the lead.',
      description:
        'In election {{ $labels.election }}, {{ $labels.member }} has claimed an older term beside a newer leader for {{ humanizeDuration $value }}. Its writes are refused, but it may serve stale reads.',
      action: 'Run `skewwatch check`, and look for what cuts this member off from the others.',
    },
  ];
}

const visibleMembers = ({ series, scoped }: Context) =>
  `count by (${scoped('election')}) (max by (${scoped('election', 'member')}) (${series(metrics.isLeader)} unless ${series(metrics.alias)}))`;

/** Where a split brain could go unseen. */
function coverageAlerts(context: Context): ElectionAlert[] {
  const { series, scoped, ofAgents, thresholds } = context;
  const election = scoped('election');
  const lasting = { for: promDuration(thresholds.underwatched_for), severity: 'warning' } as const;
  return [
    {
      ...lasting,
      alert: 'ElectionUnderwatched',
      comment: 'Members are counted over all daemons, each once. With none visible the count is 0.',
      expr: `
        (
          ${visibleMembers(context)}
          or 0 * max by (${election}) (${series(metrics.expectedMembers)})
        )
        < ${expectedMembers(context)}`,
      summary: 'Too few members of an election are visible to rule out a split brain.',
      description:
        'Only {{ $value }} member(s) of election {{ $labels.election }} can be seen, fewer than expected_members.',
      action: 'Run `skewwatch check`, and compare the name of the election in every config.',
    },
    {
      ...lasting,
      alert: 'ElectionUnbracketed',
      comment:
        'Prometheus sees more members than any one daemon or hub does, and only those can prove a short overlap.',
      expr: `
        ${visibleMembers(context)}
        > on (${election}) group_left (${context.routing}) topk by (${election}) (1,
          ${ofAgents(series(verdicts.judgedMembers))}
        )`,
      summary: 'No hub sees all the members of an election, so only a lasting split brain can page.',
      description: `No hub sees all {{ $value }} members of election {{ $labels.election }}, so a split brain shorter than ${promDuration(thresholds.lasting_split)} would not page.`,
      action:
        'Add a hub: a daemon that Prometheus scrapes, with "agents:" in its config listing these agents. If you have one, check that it reaches them all and gives them the same cluster labels as Prometheus does.',
    },
    {
      ...lasting,
      alert: 'DetectionFloorHigh',
      comment:
        'An overlap shorter than the floor can be missed. The floor grows when members or the daemon answer late.',
      expr: `
        ${gravest(context, indented(ofAgents(`${series(verdicts.detectionFloor)} and ${series(verdicts.floorExcess)} > ${thresholds.detection_floor_factor}`)))}`,
      summary: 'Answers come so late that a long overlap could be missed.',
      description:
        'In election {{ $labels.election }}, answers come so late that an overlap of up to {{ humanizeDuration $value }} could be missed.',
      action: 'Look for a slow member, or a daemon that is short of CPU.',
    },
    {
      ...lasting,
      alert: 'LeaseMarginUnmeasured',
      comment: "One daemon cannot read a member's clock, and no other has the figure. The ratio is NaN or absent then.",
      expr: `
        ${gravest(context, indented(ofAgents(series(verdicts.unclocked))))}
        unless on (${election})
          ${ofAgents(series(verdicts.marginUsed))} >= 0`,
      summary: "An election's lease_margin cannot be checked, since a member's clock cannot be read.",
      description:
        'The clocks of {{ $value }} member(s) of election {{ $labels.election }} cannot be read, so LeaseMarginLow may stay silent.',
      action: 'Run `skewwatch check` to see which; run an agent on its host, or add time_seconds to its reply.',
    },
  ];
}

/** Trouble short of a split brain. */
function healthAlerts(context: Context): ElectionAlert[] {
  const { series, scoped, ofAgents, thresholds } = context;
  const election = scoped('election');
  return [
    {
      alert: 'LeaderFlapping',
      comment: 'A member that two daemons watch counts once. A lock that is normally free changes hands by design.',
      expr: `
        sum by (${election}) (max by (${scoped('election', 'member')}) (
          round(increase(${series(metrics.tenures)}[10m])) unless ${series(metrics.alias)}
        ))
        ${addRouting(context)}
        > ${thresholds.flapping_takeovers}
        unless on (${election}) ${series(metrics.normallyFree)}`,
      severity: 'warning',
      summary: 'The lead changes hands again and again.',
      description: 'The lead of election {{ $labels.election }} changed hands about {{ $value }} times in 10 minutes.',
      action: 'Run `skewwatch report` for this election; the journals have every tenure.',
    },
    {
      alert: 'TermWentBackward',
      comment: 'An agent sees the terms of its own member and store. A hub also compares them across a handover.',
      expr: `
        ${gravest(context, indented(ofAgents(series(verdicts.termRegressionAge))), { least: true })} < ${thresholds.split_brain_hold}`,
      severity: 'warning',
      summary: "An election's term went backward, so its fencing tokens can repeat.",
      description: 'In election {{ $labels.election }}, a term lower than an earlier one was seen.',
      action: 'Run `skewwatch report` for this election, and look for a restore or a recreated lock.',
    },
    {
      alert: 'StoreConflict',
      comment: 'Holders are counted for each daemon, since two daemons may spell one holder differently.',
      expr: `
        ${gravest(context, indented(`count without (holder) (${series(metrics.storeHolder)}) > 1`))}`,
      for: promDuration(thresholds.store_conflict_for),
      severity: 'warning',
      summary: "An election's store names more than one holder.",
      description: 'The store of election {{ $labels.election }} names {{ $value }} holders at once.',
      action: 'Run `skewwatch check` to see them beside the claims.',
    },
    {
      alert: 'LeaseMarginLow',
      comment: `
        A hub, or a daemon that reads both members' clocks, exports the least that they are apart.
        With no hub, it is how far one agent's member is ahead of the reference time plus how far another's is behind.`,
      expr: `
        ${gravest(
          context,
          `
          ${ofAgents(series(verdicts.clockSkew))}
          or ${series(verdicts.clockAhead)}
          + on (${election}) group_left () max by (${election}) (${series(verdicts.clockBehind)})
        `,
        )}
        > on (${election}) group_left () ${thresholds.lease_margin_share} * min by (${election}) (${series(metrics.leaseMargin)})`,
      for: '1m',
      severity: 'warning',
      summary: "The skew between members' clocks has used up most of the lease's margin.",
      description:
        'The clocks of two members of election {{ $labels.election }} are at least {{ humanizeDuration $value }} apart, near or past its lease_margin.',
      action:
        'Run `skewwatch check` on each host, and slew the wrong clock back; do not step it while its member leads.',
      dashboard: 'clock',
    },
  ];
}

const group = (name: string, alerts: ElectionAlert[]) => ({
  name,
  rules: alerts.map((alert): AlertRule => ({ dashboard: 'leaders', routed: true, ...alert })),
});

export const leaderRules = ruleArea({
  thresholds,
  // Groups run side by side, so the page never waits for the rules that look back a day over every member.
  groups: (context) => [
    group('skewwatch-split-brain', splitBrainAlerts(context)),
    group('skewwatch-elections', [...leaderAlerts(context), ...coverageAlerts(context), ...healthAlerts(context)]),
  ],
});
