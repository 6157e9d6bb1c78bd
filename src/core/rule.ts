import type { Metric } from './metric.ts';

/** The uid of a dashboard is `skewwatch-<name>`. */
export type Dashboard = 'overview' | 'clock' | 'leaders' | 'ttl' | 'incident' | 'node-exporter';

export interface AlertRule {
  /** Its runbook is `docs/runbooks/<alert>.md`. */
  alert: string;
  /** Why the expression is as it is. It is printed above the rule. */
  comment: string;
  /** One expression over scraped series, of at most 500 characters. Its indentation is kept. */
  expr: string;
  for?: string;
  keepFiringFor?: string;
  severity: 'critical' | 'warning';
  /** A label set to '' is dropped from the alert's identity, and annotations can still read it. */
  labels?: Record<string, string>;
  /** It is about an election or a TTL store, whose config can change its severity. It must keep `context.routing`. */
  routed?: true;
  /** Fixed text. */
  summary: string;
  /** A template that says what happened. */
  description: string;
  /** What to do first. It closes the description. */
  action?: string;
  dashboard: Dashboard;
  annotations?: Record<string, string>;
}

export interface RuleGroup {
  name: string;
  rules: AlertRule[];
}

/** A number that `skewwatch rules --set <name>=<value>` can change. */
export interface Threshold {
  default: number;
  unit: 'seconds' | 'number';
  help: string;
}

export const seconds = (value: number, help: string): Threshold => ({ default: value, unit: 'seconds', help });

export interface RuleContext<Name extends string = string> {
  /** A selector for one of our metrics, or for one that Prometheus adds such as `up`, within the user's selector. */
  series(metric: Metric | string, ...matchers: string[]): string;
  /** The given labels and those that tell one cluster from another, for `by (...)` and `on (...)`. */
  scoped(...labels: string[]): string;
  /** The labels that carry an election's `labels` and `severity`, for `by (...)` and `group_left (...)`. */
  routing: string;
  /** Gives a hub's series the cluster labels of the agents that they are about, in place of the hub's own. */
  ofAgents(expr: string): string;
  /** The labels that tell one cluster from another. */
  scope: readonly string[];
  thresholds: Record<Name, number>;
}

/** The source of one file in alerts/. */
export interface RuleArea<Name extends string = string> {
  thresholds: Record<Name, Threshold>;
  groups(context: RuleContext<Name>): RuleGroup[];
}

export const ruleArea = <Name extends string>(area: RuleArea<Name>) => area as RuleArea;

/** Our `host` label, for `ignoring`. Prometheus renames it where a target has a label of that name. */
export const HOST = 'host, exported_host';

/** A target's own `host` label would put every member that a central observer watches on the observer's host. */
export const byOurHost = (expr: string): string => `label_replace(${expr}, "host", "$1", "exported_host", "(.+)")`;

/** Seconds as a Prometheus duration, for `for` and for ranges. */
export function promDuration(seconds: number): string {
  if (seconds > 0 && seconds % 3600 === 0) return `${seconds / 3600}h`;
  if (seconds > 0 && seconds % 60 === 0) return `${seconds / 60}m`;
  return Number.isInteger(seconds) ? `${seconds}s` : `${Math.round(seconds * 1000)}ms`;
}
