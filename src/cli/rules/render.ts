import { stringify } from 'yaml';
import { clockRules } from '../../clock/alerts/index.ts';
import type { Rule, RuleArea, RuleContext } from '../../core/rule.ts';
import { daemonRules } from '../../daemon/alerts.ts';
import { leaderRules } from '../../election/alerts.ts';
import { ttlRules } from '../../ttl/alerts.ts';

/** By the name of their file in alerts/. */
export const areas: Record<string, RuleArea> = {
  clock: clockRules,
  leader: leaderRules,
  ttl: ttlRules,
  daemon: daemonRules,
};

export interface RuleOptions {
  /** Label matchers that pick skewwatch's targets, such as `job="skewwatch"`. */
  selector: string;
  scope: readonly string[];
  runbookUrl: string;
  grafanaUrl: string;
  thresholds: Record<string, number>;
}

export const defaultRuleOptions: RuleOptions = {
  selector: '',
  scope: ['cluster'],
  runbookUrl: 'docs/runbooks',
  grafanaUrl: 'http://127.0.0.1:3000',
  thresholds: {},
};

function contextFor(area: RuleArea, { selector, scope, thresholds }: RuleOptions): RuleContext {
  return {
    series(metric, ...matchers) {
      const all = [selector, ...matchers].filter(Boolean).join(', ');
      return `${typeof metric === 'string' ? metric : metric.name}${all && `{${all}}`}`;
    },
    scoped: (...labels) => [...scope, ...labels].join(', '),
    scope,
    thresholds: Object.fromEntries(
      Object.entries(area.thresholds).map(([name, threshold]) => [name, thresholds[name] ?? threshold.default]),
    ),
  };
}

/** Expressions are written as indented template strings. */
const dedent = (expr: string) => expr.trim().replace(/\n\s+/g, '\n');

/** Opens the dashboard on the alert's subject. A label that the alert lacks adds nothing. */
const DASHBOARD_FILTER = ['cluster', 'election', 'store', 'host']
  .map((label) => `{{ with $labels.${label} }}&var-${label}={{ urlquery . }}{{ end }}`)
  .join('');

function toPrometheus(rule: Rule, { runbookUrl, grafanaUrl }: RuleOptions) {
  if ('record' in rule) return { ...rule, expr: dedent(rule.expr) };
  return {
    alert: rule.alert,
    expr: dedent(rule.expr),
    for: rule.for,
    keep_firing_for: rule.keepFiringFor,
    labels: { severity: rule.severity },
    annotations: {
      summary: rule.summary,
      description: `${rule.description} ${rule.action}`,
      ...rule.annotations,
      runbook_url: `${runbookUrl.replace(/\/$/, '')}/${rule.alert}.md`,
      dashboard_url: `${grafanaUrl.replace(/\/$/, '')}/d/skewwatch-${rule.dashboard}?from=now-1h&to=now${DASHBOARD_FILTER}`,
    },
  };
}

/** Rule groups as Prometheus reads them. */
export function ruleGroups(chosen: readonly RuleArea[], options: RuleOptions = defaultRuleOptions) {
  return chosen
    .flatMap((area) => area.groups(contextFor(area, options)))
    .map(({ name, rules }) => ({ name, rules: rules.map((rule) => toPrometheus(rule, options)) }));
}

export const toYaml = (value: object): string => stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });
