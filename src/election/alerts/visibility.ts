import { daemonMetrics } from '../../core/daemon-metrics.ts';
import { promDuration, type Rule, type RuleContext } from '../../core/rule.ts';
import { leaderMetrics as metrics } from '../metrics.ts';
import { recorded } from './names.ts';

const { lastClaim, leads, unseen, visible } = recorded;

type Thresholds = 'no_leader_for' | 'leader_unreachable_for' | 'underwatched_for';

/** Who can be seen, and what may be concluded from those who cannot. */
export function visibilityRules({ series, scoped, thresholds }: RuleContext<Thresholds>): Rule[] {
  const election = scoped('election');
  const member = scoped('election', 'member');
  const expected = `max by (${election}) (${series(metrics.expectedMembers)})`;
  const storeUp = `max by (${election}) (${series(metrics.storeUp)}) == 1`;
  const inDoubt = `(count by (${election}) (${unseen}) or ${visible} < ${expected})`;
  const unlessFine = `unless on (${election}) ${leads} == 1 unless on (${election}) ${series(metrics.normallyFree)}`;
  return [
    // Kept while the member is silent or its daemon is down. If a leader's whole target goes, kept until another leads.
    {
      record: lastClaim,
      expr: `${series(metrics.isLeader)}
        or ${lastClaim} and ${series(metrics.memberUp)} == 0
        or ${lastClaim} and ignoring (election, member) ${series('up')} == 0
        or ${lastClaim} == 1 and on (${election}) ${expected}
        unless ignoring (member) ${series(metrics.expectedMembers)} unless on (${election}) ${series(metrics.isLeader)} == 1`,
    },
    { record: leads, expr: `max by (${member}) (${series(metrics.isLeader)})` },
    { record: unseen, expr: `max by (${member}) (${lastClaim} or ${series(metrics.memberUp)} == 0) unless ${leads}` },
    {
      record: visible,
      expr: `count by (${election}) (${leads} unless on (${member}) ${series(metrics.alias)}) or 0 * ${expected}`,
    },
    {
      alert: 'NoLeader',
      expr: `(
        count by (${election}) (${leads}) unless ${inDoubt}
        or 0 * (${storeUp}) unless on (${election}) ${series(metrics.storeHolder)}
        ) ${unlessFine}`,
      for: promDuration(thresholds.no_leader_for),
      severity: 'critical',
      summary: 'Nobody leads an election.',
      description:
        'Nobody leads election {{ $labels.election }}: {{ if $value }}all {{ $value }} members say no{{ else }}its store names no holder{{ end }}.',
      action: 'Run `skewwatch check`, and read the logs of the members for why none takes the lead.',
      dashboard: 'leaders',
    },
    {
      alert: 'LeaderUnknown',
      expr: `${inDoubt} unless ${storeUp} ${unlessFine}`,
      for: promDuration(thresholds.no_leader_for),
      severity: 'warning',
      summary: 'No visible member leads, and some cannot be seen.',
      description:
        'Cannot tell whether election {{ $labels.election }} has a leader: no visible member claims it, and not all are visible.',
      action: 'Run `skewwatch check` to see which members do not answer.',
      dashboard: 'leaders',
    },
    {
      alert: 'LeaderUnreachable',
      expr: `${unseen} == 1 and on (${election}) (${leads} == 1 unless on (${member}) ${series(metrics.alias)})`,
      for: promDuration(thresholds.leader_unreachable_for),
      severity: 'warning',
      summary: 'A member that was last seen leading is silent while another leads.',
      description:
        'In election {{ $labels.election }}, {{ $labels.member }} was last seen leading and does not answer, while another member leads.',
      action: 'Make sure that it is really down and not only cut off.',
      dashboard: 'leaders',
    },
    {
      alert: 'ElectionUnderwatched',
      expr: `${visible} < ${expected}`,
      for: promDuration(thresholds.underwatched_for),
      severity: 'warning',
      summary: 'Too few members of an election are visible to rule out a split brain.',
      description:
        'Only {{ $value }} member(s) of election {{ $labels.election }} can be seen, fewer than expected_members.',
      action: 'Run `skewwatch check`, and compare the name of the election in every config.',
      dashboard: 'leaders',
    },
    {
      alert: 'ElectionUnbracketed',
      expr: `count by (${election}) (
        count without (member) (${series(metrics.memberUp)}) < ${series(metrics.expectedMembers)}
        and ignoring (election, epoch) ${series(daemonMetrics.uptime)}
        unless ignoring (election) ${series('scrape_duration_seconds')}
        )`,
      for: promDuration(thresholds.underwatched_for),
      severity: 'warning',
      summary: "An election's tenures arrive with no scrape to place them in time, so only a lasting split can page.",
      description:
        '{{ $value }} daemon(s) see part of election {{ $labels.election }} and have no scrape_duration_seconds beside their series.',
      action: 'Scrape these daemons directly, or let one daemon watch all the members.',
      dashboard: 'leaders',
    },
  ];
}
