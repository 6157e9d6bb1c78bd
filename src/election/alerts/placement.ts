import { daemonMetrics } from '../../core/daemon-metrics.ts';
import type { RecordingRule, RuleContext } from '../../core/rule.ts';
import { leaderMetrics } from '../metrics.ts';
import { evidence } from '../trackers/evidence.ts';
import { labelled, mark, part, recorded, TO_DAEMON } from './names.ts';

const { marks, term, scrape, anchor, start, end } = recorded;

/** Prometheus may move a scrape's timestamp by this much. */
const TIMESTAMP_SLACK = 0.002;
const LONGEST_INTERVAL = 60;
/** Holds two anchors at the longest interval. */
const RECENT = '150s';

const lesser = (a: string, b: string) => `(${a} < ${b} or ${b} <= ${a})`;
const greater = (a: string, b: string) => `(${a} > ${b} or ${b} >= ${a})`;

/**
 * An edge that fell after the anchor lies between two known brackets, and takes the less favourable. One that was
 * exported only after the next scrape had passed takes the least favourable of the last few.
 */
function placed(edge: 'start' | 'end') {
  const [side, worse, worst] = edge === 'start' ? (['hi', greater, 'max'] as const) : (['lo', lesser, 'min'] as const);
  const current = part(scrape, side);
  return {
    fresh: `(${mark(edge)} > ${TO_DAEMON} ${part(anchor, 'uptime')})
      + ${TO_DAEMON} ${worse(current, part(anchor, side))}`,
    late: `(${mark(edge)} >= ${TO_DAEMON} min_over_time(${part(anchor, 'uptime')}[${RECENT}]))
      + ${TO_DAEMON} ${worse(current, `${worst}_over_time(${part(anchor, side)}[${RECENT}])`)}`,
  };
}

/**
 * Moves each tenure's certain edges from its daemon's uptime to Prometheus's time axis, once, and keeps them.
 * The order matters: a scrape can land between two rules, and each rule may then see newer data than those above it.
 */
export function placementRules({ series }: RuleContext): RecordingRule[] {
  const uptime = series(daemonMetrics.uptime);
  const boot = `timestamp(${uptime}) - ${uptime}`;
  const duration = series('scrape_duration_seconds');
  const starts = placed('start');
  const ends = placed('end');
  return [
    {
      record: marks,
      expr: `${series(leaderMetrics.tenureMark, 'mark=~"since|start|end"')}
        or ${marks} and ignoring (mark) ${end}`,
    },
    {
      record: term,
      expr: `${series(leaderMetrics.tenureTerm)}
        or ${term} and ignoring (fenced) ${end} unless ignoring (fenced) ${series(leaderMetrics.tenureOpen)}`,
    },
    {
      record: scrape,
      expr: `(
        ${labelled(uptime, 'part', 'uptime')}
        or ${labelled(`${boot} - ${TIMESTAMP_SLACK}`, 'part', 'lo')}
        or ${labelled(`${boot} + ${TIMESTAMP_SLACK} + ignoring (epoch) group_left () ${duration}`, 'part', 'hi')}
        ) and ignoring (election, epoch, part) ${series(leaderMetrics.expectedMembers)}`,
    },
    // Every placement of an end is sound, also for a later use of its slot, so the latest one stands.
    // Only a daemon that restarts with part of its journal can put an earlier tenure in a slot.
    {
      record: end,
      expr: `max without (mark) (
        ${ends.fresh}
        or ${ends.late}
        or ${end} unless ignoring (mark) ${mark('start')} < ${mark('start')} offset 1ms
        ) > time() - ${evidence.life}`,
    },
    // A start is kept only while its slot holds the same tenure. With no earlier scrape it is placed at this one.
    // The clamp keeps a large backward step of Prometheus's clock from leaving it far in the future.
    {
      record: start,
      expr: `clamp_max(max without (mark) (
        ${starts.fresh}
        or ignoring (mark) ${start} and ignoring (mark) (${mark('start')} == ${mark('start')} offset 1ms)
        or ignoring (mark) ${starts.late}
        or ignoring (mark) 0 * ${mark('start')} + ${TO_DAEMON} (${part(scrape, 'uptime')} + ignoring (part) ${part(scrape, 'hi')})
        ), time() + ${LONGEST_INTERVAL})`,
    },
    // A slow scrape replaces no anchor, so the edges beside it are placed again, tightly, at the next quick one.
    // When the axis has moved back, `hi` stays on the old one until the new has passed every end placed there.
    {
      record: anchor,
      expr: `(
        ${scrape}{part!="hi"}
        or ${labelled(
          `max without (part) (
          ${part(scrape, 'hi')}
          or ${part(anchor, 'lo')}
          or clamp_max(${part(anchor, 'hi')} + ignoring (part) ${part(anchor, 'uptime')}, time() + ${LONGEST_INTERVAL})
          - ignoring (part) ${part(scrape, 'uptime')})`,
          'part',
          'hi',
        )}
        )
        and ignoring (part) ${part(scrape, 'hi')}
        unless ignoring (part) (${part(anchor, 'lo')} and ignoring (epoch, part) ${duration} > 2 * min_over_time(${duration}[3m]) + 0.005)
        or ${anchor} and ignoring (part) (${part(anchor, 'lo')} + ignoring (part) ${part(anchor, 'uptime')} > time() - ${evidence.life})`,
    },
  ];
}
