import type { Labels } from './metric.ts';

/** The keys of an election or a TTL store that steer its alerts. */
export interface Routing {
  labels?: Record<string, string>;
  /** By the name of the alert. */
  severity?: Record<string, string | undefined>;
}

/**
 * An election's rules aggregate over daemons, or one fault would page once for each. PromQL then keeps only the labels
 * that a rule names. The shipped rules name these, and `skewwatch rules --alert-labels` adds others.
 */
export const KEPT_LABELS: readonly string[] = ['team'];

/** The labels for the series that alerts rest on. `severities` reads as `NoLeader=warning,StaleLeader=critical`. */
export function routingLabels({ labels, severity = {} }: Routing): Labels | undefined {
  const pairs = Object.entries(severity).map(([alert, level]) => `${alert}=${level}`);
  // Sorted, so that daemons with the same settings give the same label.
  return pairs.length > 0 ? { ...labels, severities: pairs.sort().join(',') } : labels;
}

/** The template that gives an alert its severity from `severities`. */
export const severityTemplate = (alert: string, fallback: string): string =>
  `{{ or (reReplaceAll ".*\\\\b${alert}=(\\\\w+).*|.*" "$1" $labels.severities) "${fallback}" }}`;
