import { Document, isMap, visit } from 'yaml';
import { clockRules } from '../../clock/alerts.ts';
import { nodeExporterRules } from '../../clock/node-alerts.ts';
import { KEPT_LABELS, severityTemplate } from '../../core/routing.ts';
import type { AlertRule, RuleArea, RuleContext } from '../../core/rule.ts';
import { daemonRules } from '../../daemon/alerts.ts';
import { leaderRules } from '../../election/alerts.ts';
import { lockRules } from '../../election/lock-alerts.ts';
import { CLUSTER_PREFIX } from '../../fleet/metrics.ts';
import { ttlRules } from '../../ttl/alerts.ts';

/** By the name of their file in alerts/. */
export const areas: Record<string, RuleArea> = {
  clock: clockRules,
  leader: leaderRules,
  lock: lockRules,
  ttl: ttlRules,
  daemon: daemonRules,
  'node-exporter': nodeExporterRules,
};

export interface RuleOptions {
  /** Label matchers that pick skewwatch's targets, such as `job="skewwatch"`. */
  selector: string;
  scope: readonly string[];
  /** The names in the `labels` of an election that reach its alerts. */
  alertLabels: readonly string[];
  runbookUrl: string;
  grafanaUrl: string;
  thresholds: Record<string, number>;
}

export const defaultRuleOptions: RuleOptions = {
  selector: '',
  scope: ['cluster'],
  runbookUrl: 'http://127.0.0.1:19123/runbooks',
  alertLabels: KEPT_LABELS,
  grafanaUrl: 'http://127.0.0.1:3000',
  thresholds: {},
};

function contextFor(area: RuleArea, { selector, scope, alertLabels, thresholds }: RuleOptions): RuleContext {
  return {
    series(metric, ...matchers) {
      const all = [selector, ...matchers].filter(Boolean).join(', ');
      return `${typeof metric === 'string' ? metric : metric.name}${all && `{${all}}`}`;
    },
    scoped: (...labels) => [...scope, ...labels].join(', '),
    routing: ['severities', ...new Set(alertLabels).difference(new Set(scope))].join(', '),
    ofAgents: (expr) =>
      scope.reduce(
        (inner, label) => `label_replace(${inner}, "${label}", "$1", "${CLUSTER_PREFIX}${label}", "(.+)")`,
        expr,
      ),
    scope,
    thresholds: Object.fromEntries(
      Object.entries(area.thresholds).map(([name, threshold]) => [name, thresholds[name] ?? threshold.default]),
    ),
  };
}

/** Takes off the indentation that all lines of a template string share. */
function dedent(text: string): string {
  const margin = Math.min(...[...text.matchAll(/\n( *)\S/g)].map(([, indent = '']) => indent.length));
  return text.replace(/\n( *)/g, (_, indent: string) => `\n${indent.slice(margin)}`).trim();
}

const labelsOf = ({ alert, severity, labels, routed }: AlertRule): Record<string, string> =>
  routed ? { severity: severityTemplate(alert, severity), severities: '', ...labels } : { severity, ...labels };

/** Opens the dashboard on the alert's subject. A label that the alert lacks adds nothing. */
const DASHBOARD_FILTER = ['cluster', 'election', 'store', 'host']
  .map((label) => `{{ with $labels.${label} }}&var-${label}={{ urlquery . }}{{ end }}`)
  .join('');

function toPrometheus(rule: AlertRule, { runbookUrl, grafanaUrl }: RuleOptions) {
  return {
    comment: dedent(rule.comment),
    alert: rule.alert,
    expr: dedent(rule.expr),
    for: rule.for,
    keep_firing_for: rule.keepFiringFor,
    labels: labelsOf(rule),
    annotations: {
      summary: rule.summary,
      description: [rule.description, rule.action].filter(Boolean).join(' '),
      ...rule.annotations,
      runbook_url: `${runbookUrl.replace(/\/$/, '')}/${rule.alert}.md`,
      dashboard_url: `${grafanaUrl.replace(/\/$/, '')}/d/skewwatch-${rule.dashboard}?from=now-1h&to=now${DASHBOARD_FILTER}`,
    },
  };
}

/** The alerts as their source has them. */
export const alertsOf = (chosen: readonly RuleArea[]): AlertRule[] =>
  chosen.flatMap((area) => area.groups(contextFor(area, defaultRuleOptions))).flatMap(({ rules }) => rules);

/** Rule groups as Prometheus reads them, but for each rule's `comment`, which `toYaml` prints as one. */
export function ruleGroups(chosen: readonly RuleArea[], options: RuleOptions = defaultRuleOptions) {
  return chosen
    .flatMap((area) => area.groups(contextFor(area, options)))
    .map(({ name, rules }) => ({ name, rules: rules.map((rule) => toPrometheus(rule, options)) }));
}

export function toYaml(value: object): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, (_, node) => {
    if (!isMap(node) || !node.has('expr') || !node.has('comment')) return;
    node.commentBefore = String(node.get('comment')).replace(/^/gm, ' ');
    node.delete('comment');
  });
  return document.toString({ lineWidth: 0 });
}
