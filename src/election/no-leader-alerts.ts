import { promDuration, type RuleContext } from '../core/rule.ts';
import { verdictMetrics as verdicts } from '../fleet/metrics.ts';
import { addRouting, type ElectionAlert, gravest } from './alert-parts.ts';
import { LEADERLESS, leaderMetrics as metrics } from './metrics.ts';

/** The first rule needs nearly all of its 500 characters. */
const tight = (labels: string) => labels.replaceAll(' ', '');

/** Who leads, and what may be concluded while some members cannot be seen. */
export function leaderAlerts(context: RuleContext<'no_leader_for' | 'leader_unreachable_for'>): ElectionAlert[] {
  const { series, scoped, thresholds } = context;
  const election = scoped('election');
  const member = scoped('election', 'member');
  const isLeader = series(metrics.isLeader);
  const memberUp = series(metrics.memberUp);
  const leaderless = series(metrics.leaderless);
  const follower = series(metrics.follower);
  const vacated = context.ofAgents(series(verdicts.vacated));
  // A member that a live daemon no longer lists was removed, and leaves no doubt.
  const unlessLive = `unless ignoring(election,member) ${series('up')}>0`;
  const ofGoneDaemon = `last_over_time(${memberUp}[1d]) ${unlessLive}`;
  const unlessFollower = `unless on (${member}) ${isLeader} == 0`;
  // One member that may lead takes the sum to -Inf, unless another daemon hears it say no.
  const followers = `sum without(member) (max by(${tight(member)}) (
          ${follower} or (${context.ofAgents(series(verdicts.mayLead))}
          or ${ofGoneDaemon}) - Inf
        ))`;
  // Rules look back a day. After that, nothing tells which members a target that is still down used to watch.
  // The four hours bridge a time in which Prometheus itself was down.
  const longDown = `${series('up')} + max_over_time(${series('up')}[4h] offset 20h)<1`;
  const needed = `${series(metrics.followersNeeded)} unless on(${tight(scoped('job'))}) ${longDown}`;
  const noLeader = {
    alert: 'NoLeader',
    for: promDuration(thresholds.no_leader_for),
    severity: 'critical',
    summary: 'Nobody leads an election.',
    action: 'Run `skewwatch check`, and read the logs of the members for why none takes the lead.',
  } as const;
  const leaderUnknown = {
    alert: 'LeaderUnknown',
    for: promDuration(thresholds.no_leader_for),
    severity: 'warning',
    summary: 'No visible member leads, and some cannot be seen.',
  } as const;
  const lastLeaderGaveWay =
    'Nobody leads election {{ $labels.election }}: its last leader has given way, and none of the {{ $value }} remaining members claims the lead.';
  return [
    {
      ...noLeader,
      comment: `
        Every member must be seen to say no. One that is silent, or whose daemon has gone in the last day, may be the
        leader: it takes the sum to -Inf, and that is LeaderUnknown. Rules look back no further. So the lead must have
        been lost in view within that day, or followers_needed is absent, and no target of the job may be down for longer.
        is_leader counts too, since a new leader's last pushed follower sample stays in view for 5 minutes.`,
      expr: `
        ${followers}
        >= on(${tight(election)}) group_left(${tight(context.routing)}) topk by(${tight(election)}) (1, ${needed})
        unless on(${tight(election)}) (${leaderless}>${LEADERLESS.held} or ${isLeader}>0)`,
      labels: { evidence: 'claims' },
      description:
        'Nobody leads election {{ $labels.election }}: none of its {{ $value }} known members claims the lead.',
    },
    {
      ...noLeader,
      comment: `
        The rule above is silent for a day after a daemon has gone with its member. That member was retired, and is not
        the leader, if a hub or an observer saw one of the remaining members lead last. A daemon that is down leaves doubt.`,
      expr: `
        ${gravest(context, vacated)}
        and on (${election}) (${ofGoneDaemon} unless on (${member}) ${isLeader})
        unless on (${election}) (${isLeader} == 1 or last_over_time(${memberUp}[1d]) and ignoring (election, member) ${series('up')} == 0)`,
      labels: { evidence: 'remaining_claims' },
      description: lastLeaderGaveWay,
    },
    {
      ...noLeader,
      comment: `
        The first rule is also silent if the lead was lost over a day ago, or a target of the job has been down that long.
        The word of a hub or an observer then counts as above.`,
      expr: `
        ${gravest(context, vacated)}
        unless on (${election}) (
          ${needed}
          or (${memberUp} or ${ofGoneDaemon}) ${unlessFollower}
        )`,
      labels: { evidence: 'last_leader' },
      description: lastLeaderGaveWay,
    },
    {
      ...noLeader,
      comment:
        'The store names no holder (2), or a member takes writes without the lock (3). Silent members change neither.',
      expr: `
        ${gravest(context, leaderless)} >= ${LEADERLESS.noHolder}
        unless on (${election}) ${isLeader} == 1`,
      labels: { evidence: 'lock' },
      description: `Nobody holds the lead of election {{ $labels.election }}{{ if gt $value ${LEADERLESS.noHolder}.0 }}, yet a member takes writes, so nothing keeps a second primary out{{ else }}: its store names no holder{{ end }}.`,
    },
    {
      ...leaderUnknown,
      comment:
        'No visible member leads, but an unseen one may, and no store can be asked. A leader lifts the value to 1.',
      expr: `
        ${gravest(context, `${leaderless} or ${isLeader} == 1`)} == ${LEADERLESS.noStore}
        and on (${election}) ${followers}
        < max by (${election}) (${series(metrics.expectedMembers)})`,
      description:
        'Cannot tell whether election {{ $labels.election }} has a leader: no visible member claims it, and not all are visible.',
      action: 'Run `skewwatch check` to see which members do not answer.',
    },
    {
      ...leaderUnknown,
      comment: 'It stands in for NoLeader where the leader may be a member that the rules have forgotten.',
      expr: `
        ${gravest(context, leaderless)} < ${LEADERLESS.noHolder}
        unless on (${election}) (${needed}
        or (${memberUp} or ${memberUp} offset 1d ${unlessLive}) ${unlessFollower}
        or ${vacated})`,
      labels: { evidence: 'out_of_sight' },
      description:
        'Cannot tell whether election {{ $labels.election }} has a leader: every visible member says no, but one that is out of sight may lead.',
      action: 'Look for an agent that is down, or was removed while its member led.',
    },
    {
      alert: 'LeaderUnreachable',
      comment: `
        Its last answer was yes, and it or its daemon is now silent. If it is only cut off, it may still lead.
        A longer look back is costly. After the hour, SkewwatchBlind or SkewwatchDown still names it.`,
      expr: `
        group by (${member}) (
          last_over_time(${isLeader}[1h]) == 1
          and (${memberUp} == 0 or last_over_time(${memberUp}[1h]) and ignoring (election, member) ${series('up')} == 0)
        )
        ${addRouting(context)}
        unless on (${member}) ${isLeader}
        and on (${election}) (${isLeader} == 1 unless ${series(metrics.alias)})`,
      for: promDuration(thresholds.leader_unreachable_for),
      severity: 'warning',
      summary: 'A member that was last seen leading is silent while another leads.',
      description:
        'In election {{ $labels.election }}, {{ $labels.member }} was last seen leading and does not answer, while another member leads.',
      action: 'Make sure that it is really down and not only cut off.',
    },
  ];
}
