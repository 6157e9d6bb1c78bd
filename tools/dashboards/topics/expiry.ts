import type { Metric } from '../../../src/core/metric.ts';
import { ttlMetrics as ttl } from '../../../src/ttl/metrics.ts';
import { graph, type Layout, type States, stat, timeline } from '../parts/panels.ts';
import { constant, countOf, firstOf, held, overRange, per, reach, series, where } from '../parts/promql.ts';

export const REPLICA = 'store, member';
export const REPLICA_LEGEND = '{{cluster}} {{store}}/{{member}}';
export const SKEW_SIGN = 'Above zero a record is served past its deadline; below zero it goes early.';
export const VERDICTS: States = { 0: ['met', 'green'], 1: ['unknown', 'gray'], 2: ['violated', 'red'] };
const SHOWN = 6;

export const ofStores = (metric: Metric, ...matchers: string[]) => series(metric, 'store=~"$store"', ...matchers);

export const hasVerdict = (verdict: string, read: (selector: string) => string = String) =>
  `${read(ofStores(ttl.verdict, `verdict="${verdict}"`))} == 1`;

/** The worst verdict of any daemon, as a key of `VERDICTS`. */
export const verdicts = (read?: (selector: string) => string) =>
  firstOf(
    REPLICA,
    constant(hasVerdict('violated', read), 2),
    hasVerdict('unknown', read),
    constant(hasVerdict('met', read), 0),
  );

/** Those that broke their contract, then those with the largest skew, then those with none measured. */
const worstReplicas = `topk(${SHOWN}, ${firstOf(
  REPLICA,
  `(${reach(REPLICA, ofStores(ttl.violationSkew))}) + 1e9`,
  reach(REPLICA, ofStores(ttl.predictedSkew)),
  reach(REPLICA, ofStores(ttl.observedSkew)),
  constant(overRange('last', ofStores(ttl.memberUp)), 0),
)})`;

export const ofWorstReplicas = (expr: string) => where(expr, REPLICA, worstReplicas);

/** The skew past which the contract is broken, with the sign of a skew. */
export const allowed = (direction: 'early' | 'late') =>
  `${direction === 'early' ? '-' : ''}(${per('store', ofStores(ttl.limit, `direction="${direction}"`))} + ${per('store', ofStores(ttl.tolerance))})`;

export const violators = () =>
  stat({
    title: 'Off TTL contract',
    description: 'Replicas that are proven to expire records earlier or later than their contract allows.',
    expr: countOf(REPLICA, hasVerdict('violated'), ofStores(ttl.verdict)),
    levels: ['green', [1, 'red']],
    empty: 'No stores',
  });

const MEASUREMENTS = {
  predicted: { metric: ttl.predictedSkew, title: 'Predicted TTL skew', source: "From the replicas' clocks" },
  observed: { metric: ttl.observedSkew, title: 'Observed TTL skew', source: 'From canary records' },
};

export function skewGraph(measurement: keyof typeof MEASUREMENTS, layout: Layout) {
  const { metric, title, source } = MEASUREMENTS[measurement];
  const skew = ofWorstReplicas(per(REPLICA, ofStores(metric)));
  // Stores mostly share their limits, and one line for each would bury the replicas.
  const limit = (direction: 'early' | 'late', tightest: string) => ({
    expr: `${tightest}(${where(allowed(direction), 'store', skew)})`,
    legend: `${direction} limit`,
    color: 'text',
    dashed: true,
  });
  return graph({
    ...layout,
    title,
    description: `${source}, for the ${SHOWN} worst. ${SKEW_SIGN} The dashed lines are the contract with its tolerance; of several stores, the tightest.`,
    lines: [{ expr: skew, legend: REPLICA_LEGEND }, limit('late', 'min'), limit('early', 'max')],
    empty: measurement === 'observed' ? 'No canary result' : 'No prediction',
  });
}

export const verdictTimeline = (layout: Layout) =>
  timeline({
    ...layout,
    title: 'Verdict on the contract',
    description: `For the ${SHOWN} worst replicas. It is unknown while the measurement fails or is too coarse to tell.`,
    // Lanes are sorted by their labels' names, and `lane` comes before `member`.
    expr: `label_join(${ofWorstReplicas(verdicts(held))}, "lane", "", "store")`,
    anyLane: overRange('last', ofStores(ttl.verdict)),
    legend: REPLICA_LEGEND,
    states: VERDICTS,
    empty: 'No store is watched',
  });
