import { parseDuration } from '../../core/duration.ts';
import type { Threshold } from '../../core/rule.ts';
import { UserError } from '../../core/user-error.ts';
import { catalogue } from '../../daemon/catalogue.ts';
import { suggest } from '../../systems/fields.ts';
import { parseSelector, type Selector } from '../../systems/metric/selector.ts';
import { areas, defaultRuleOptions, ruleGroups, toYaml } from './render.ts';

export interface RulesFlags {
  set?: string[];
  selector?: string;
  groupBy?: string;
  alertLabels?: string;
  runbookUrl?: string;
  grafanaUrl?: string;
  format: 'rules' | 'prometheusrule';
  name: string;
  namespace?: string;
  label?: string[];
  list?: boolean;
}

export const thresholds = new Map(Object.values(areas).flatMap((area) => Object.entries(area.thresholds)));

export const showDefault = (threshold: Threshold): string =>
  `${threshold.default}${threshold.unit === 'seconds' ? 's' : ''}`;

function split(flag: string, assignment: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
  if (name === undefined || value === undefined) throw new UserError(`${flag} ${assignment}: expected name=value`);
  return [name.trim(), value.trim()];
}

function readThreshold(assignment: string): [string, number] {
  const [name, text] = split('--set', assignment);
  const threshold = thresholds.get(name);
  if (!threshold) throw new UserError(`--set ${name}: unknown threshold; ${suggest(name, [...thresholds.keys()])}`);
  const isDuration = threshold.unit === 'seconds';
  const value = isDuration ? parseDuration(text) : /^\d+(\.\d+)?$/.test(text) ? Number(text) : undefined;
  if (value === undefined)
    throw new UserError(`--set ${name}: expected ${isDuration ? 'a duration such as 250ms or 5m' : 'a number'}`);
  if (value === 0 && /_(hold|window)$/.test(name))
    throw new UserError(`--set ${name}: expected more than 0, or the alert could never fire`);
  return [name, value];
}

const LABEL_NAME = /^[a-zA-Z_]\w*$/;

const ownLabels = new Set([
  ...Object.values(catalogue).flatMap((metrics) => metrics.flatMap((metric) => metric.labels)),
  'severities',
  'severity',
  'alertname',
]);

const notOfTargets = (flag: string, label: string) =>
  new UserError(`${flag}: "${label}" is one of skewwatch's own labels; name labels of your targets`);

const NOT_MATCHERS = `expected label matchers such as 'job="skewwatch"', quotes included`;

/** The matchers are written anew, so that no comment or line break of the user's gets into an expression. */
function readSelector(text: string): string {
  let selector: Selector;
  try {
    selector = parseSelector(`up{${text.trim().replace(/^\{(.*)\}$/s, '$1')}\n}`);
  } catch (error) {
    const { message } = error as SyntaxError;
    throw new UserError(`--selector: ${/series selector|one metric/.test(message) ? NOT_MATCHERS : message}`);
  }
  // The matchers go on every series, and the rules need some that lack these labels. A target may have a `host`.
  const own = selector.matchers.find(({ label }) => label !== 'host' && ownLabels.has(label));
  if (own) throw notOfTargets('--selector', own.label);
  return selector.matchers
    .map(
      ({ label, operator, value }) =>
        `${LABEL_NAME.test(label) ? label : JSON.stringify(label)}${operator}${JSON.stringify(value)}`,
    )
    .join(', ');
}

function readLabelNames(flag: string, text: string): string[] {
  const labels = [...new Set(text.split(',').map((label) => label.trim()))].filter(Boolean);
  for (const label of labels) {
    if (!LABEL_NAME.test(label)) throw new UserError(`${flag}: "${label}" is no label name`);
    if (ownLabels.has(label)) throw notOfTargets(flag, label);
  }
  return labels;
}

function readScope(text: string): string[] {
  const labels = readLabelNames('--group-by', text);
  if (labels.includes('instance'))
    throw new UserError('--group-by: "instance" would hide a second leader that another daemon sees');
  return labels;
}

/** Annotations are templates, so a brace in an address must not start an action. */
const readUrl = (url: string) => url.replace(/[{}]/g, encodeURIComponent);

export function printRules(flags: RulesFlags): string {
  if (flags.list)
    return [...thresholds].map(([name, t]) => `${`${name}=${showDefault(t)}`.padEnd(36)}${t.help}\n`).join('');
  const groups = ruleGroups(Object.values(areas), {
    selector: readSelector(flags.selector ?? defaultRuleOptions.selector),
    scope: flags.groupBy === undefined ? defaultRuleOptions.scope : readScope(flags.groupBy),
    alertLabels: [...defaultRuleOptions.alertLabels, ...readLabelNames('--alert-labels', flags.alertLabels ?? '')],
    runbookUrl: readUrl(flags.runbookUrl ?? defaultRuleOptions.runbookUrl),
    grafanaUrl: readUrl(flags.grafanaUrl ?? defaultRuleOptions.grafanaUrl),
    thresholds: Object.fromEntries((flags.set ?? []).map(readThreshold)),
  });
  if (flags.format === 'rules') {
    if (flags.label || flags.namespace)
      throw new UserError("--label and --namespace are a PrometheusRule's metadata; add --format prometheusrule");
    return toYaml({ groups });
  }
  const labels = flags.label && Object.fromEntries(flags.label.map((label) => split('--label', label)));
  return toYaml({
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'PrometheusRule',
    metadata: { name: flags.name, namespace: flags.namespace, labels },
    spec: { groups },
  });
}
