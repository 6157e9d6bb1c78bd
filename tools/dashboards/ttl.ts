import type { Metric } from '../../src/core/metric.ts';
import { ttlMetrics as ttl } from '../../src/ttl/metrics.ts';
import { dashboard } from './parts/dashboard.ts';
import { graph, stat } from './parts/panels.ts';
import { countOf, held, per } from './parts/promql.ts';
import { table } from './parts/table.ts';
import {
  allowed,
  hasVerdict,
  ofStores,
  ofWorstReplicas,
  REPLICA,
  REPLICA_LEGEND,
  SKEW_SIGN,
  skewGraph,
  VERDICTS,
  verdicts,
  verdictTimeline,
  violators,
} from './topics/expiry.ts';

const byReplica = (metric: Metric) => per(REPLICA, ofStores(metric));
const replicas = byReplica(ttl.memberUp);

const extreme = (title: string, sign: string, description: string) =>
  stat({
    title,
    description: `${description} Observed where there is a canary, and else predicted.`,
    expr: `clamp_min(max(${sign}(${byReplica(ttl.observedSkew)} or ${byReplica(ttl.predictedSkew)})), 0)`,
    unit: 's',
    levels: ['text'],
    empty: 'Unmeasured',
  });

const stats = [
  violators(),
  stat({
    title: 'Verdict unknown',
    description: 'Replicas whose measurement fails, or is too coarse to tell.',
    expr: countOf(REPLICA, hasVerdict('unknown'), ofStores(ttl.verdict)),
    levels: ['green', [1, 'orange']],
    empty: 'No stores',
  }),
  extreme('Earliest by', '-', 'How long before its deadline a replica drops a record.'),
  extreme('Latest by', '', 'How long past its deadline a replica serves a record.'),
  stat({
    title: 'Replicas disagree for',
    description: 'The longest time in which one replica of a store serves a record that another has dropped.',
    expr: `max(${ofStores(ttl.spread)})`,
    unit: 's',
    levels: ['text'],
    empty: 'Unmeasured',
  }),
  stat({
    title: 'Replicas',
    description: 'The members of the chosen stores.',
    expr: `count(${replicas})`,
    levels: ['text'],
    empty: 'No stores',
  }),
];

const limitOfReplica = (direction: 'early' | 'late') =>
  `0 * ${replicas} + on (cluster, store) group_left () (${allowed(direction)})`;

const contractTable = table({
  title: 'Each replica against its contract',
  description: `Violations first. ${SKEW_SIGN} The limits include the tolerance.`,
  labels: ['store', 'member'],
  columns: [
    { title: 'Verdict', expr: verdicts(), states: VERDICTS },
    { title: 'Observed', expr: byReplica(ttl.observedSkew) },
    { title: 'Observed ±', expr: byReplica(ttl.observedUncertainty) },
    { title: 'Predicted', expr: byReplica(ttl.predictedSkew) },
    { title: 'Predicted ±', expr: byReplica(ttl.predictedUncertainty) },
    { title: 'Early limit', expr: limitOfReplica('early') },
    { title: 'Late limit', expr: limitOfReplica('late') },
    { title: 'Since violation', expr: per(REPLICA, ofStores(ttl.violationAge), 'min') },
  ],
  empty: 'No store is watched',
});

const delayGraph = (metric: Metric, title: string, description: string) =>
  graph({
    title,
    description,
    width: 12,
    lines: [{ expr: ofWorstReplicas(per(REPLICA, held(ofStores(metric)))), legend: REPLICA_LEGEND }],
    empty: 'No canary result',
  });

export const ttlDashboard = dashboard({
  name: 'ttl',
  title: 'TTL skew',
  question: 'Does each replica expire records when its contract says?',
  filters: ['store'],
  panels: [
    ...stats,
    contractTable,
    skewGraph('observed', { width: 12, height: 9 }),
    skewGraph('predicted', { width: 12, height: 9 }),
    verdictTimeline({}),
    delayGraph(
      ttl.overdue,
      'Overdue canary',
      'How long past its deadline a canary is still served. It rises before the observed skew is known.',
    ),
    delayGraph(
      ttl.arrivalDelay,
      'Arrival delay',
      'How long a replica refused a fresh canary: replication lag, or a validator whose clock is behind.',
    ),
  ],
});
