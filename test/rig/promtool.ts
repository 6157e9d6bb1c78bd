import { stringify } from 'yaml';
import { areas, defaultRuleOptions, ruleGroups, toYaml } from '../../src/cli/rules/render.ts';
import { parseDuration } from '../../src/core/duration.ts';
import { scratchFile, scratchFolder, start } from './processes.ts';
import { prometheus } from './prometheus.ts';
import { victoriaMetrics } from './victoria-metrics.ts';

export const ruleTools = [prometheus, victoriaMetrics];

export async function promtool(args, input = '') {
  const run = start(prometheus.bin('promtool'), args, { env: prometheus.env });
  run.child.stdin.end(input);
  return { code: await run.exited, output: run.output() };
}

/** A rule file of these areas. With `tests`, only of the alerts that they name, since vmalert-tool is slow. */
function ruleFile(names, options, tests = undefined) {
  const chosen = [names].flat().map((name) => areas[name]);
  const patterns = tests?.flatMap(({ promql_expr_test = [], alert_rule_test = [] }) => [
    ...promql_expr_test.map(({ expr }) => /alertname=~?"(.*?)"/.exec(expr)?.[1] ?? '.*'),
    ...alert_rule_test.map(({ alertname }) => alertname),
  ]);
  const wanted = new RegExp(`^(${patterns?.join('|') ?? '.*'})$`);
  const rules = ruleGroups(chosen, { ...defaultRuleOptions, ...options })
    .flatMap((group) => group.rules)
    .filter((rule) => wanted.test(rule.alert));
  return scratchFile('rules.yml', toYaml({ groups: [{ name: 'tested', rules }] }));
}

async function onPromtool(rules, tests, interval) {
  const file = scratchFile('rules.test.yml', stringify({ rule_files: [rules], evaluation_interval: interval, tests }));
  const { code, output } = await promtool(['test', 'rules', file]);
  if (code !== 0) throw new Error(`promtool: ${output}`);
}

async function onVmalertTool(rules, promtoolTests, interval) {
  const tests = promtoolTests.map(({ promql_expr_test, ...rest }) => ({
    ...rest,
    metricsql_expr_test: promql_expr_test,
  }));
  const file = scratchFile('rules.test.yml', stringify({ rule_files: [rules], evaluation_interval: interval, tests }));
  const args = ['unittest', `--files=${file}`, '--disableAlertgroupLabel'];
  // It keeps its storage under a fixed name in the temporary folder.
  const run = start(victoriaMetrics.bin('vmalert-tool'), args, { env: { TMPDIR: scratchFolder() } });
  if ((await run.exited) !== 0) throw new Error(`vmalert-tool: ${run.output()}`);
}

/**
 * Runs unit tests, given in promtool's format, on promtool and on vmalert-tool, and throws the report of one that
 * fails. The suite needs `ruleTools`. Other options are those of `skewwatch rules`, such as `scope` or `thresholds`.
 */
export async function testRules(areas, tests, { interval = '1m', ...options } = {}) {
  const rules = ruleFile(areas, options, tests);
  await Promise.all([onPromtool(rules, tests, interval), onVmalertTool(rules, tests, interval)]);
}

/** A promtool check that `count` alerts of that name, and with those label matchers, are firing at `time`. */
export const firingAt = (time, alert, count = 1, matchers = '') => ({
  expr: `count(ALERTS{alertstate="firing",alertname="${alert}"${matchers && `,${matchers}`}}) or vector(0)`,
  eval_time: time,
  exp_samples: [{ labels: '{}', value: count }],
});

/** A promtool check that the alert has not fired at any moment up to `time`. */
export const neverFired = (time, alert) => ({
  expr: `count_over_time(ALERTS{alertstate="firing",alertname=~"${alert}"}[1d])`,
  eval_time: time,
  exp_samples: [],
});

/** A check that exactly one such alert fires at `time`, with just these labels besides its name. */
export const firingWith = (time, alertname, labels) => ({
  expr: `sum without (alertname, alertstate, alertgroup) (ALERTS{alertstate="firing",alertname="${alertname}"})`,
  eval_time: time,
  exp_samples: [
    {
      labels: `{${Object.entries(labels).map(([name, value]) => `${name}=${JSON.stringify(value)}`)}}`,
      value: 1,
    },
  ],
});

/** One test for `testRules`, of series with a sample a minute, given as `{ 'name{labels}': 'values' }`. */
export const given = (series, ...promql_expr_test) => ({
  interval: '1m',
  input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
  promql_expr_test,
});

/**
 * Runs the shipped rules over the series and returns what they gave: the samples of each `[time, expression]`, and
 * the annotations of each `[time, alert]`. promtool shows results only where they differ from those expected, so
 * nothing is expected and its report is read.
 */
export async function evaluateRules(areas, { series, grid, interval, queries = [], alerts = [] }) {
  const test = {
    interval: `${grid}s`,
    input_series: series,
    promql_expr_test: queries.map(([time, expr]) => ({ expr, eval_time: `${time}s`, exp_samples: [] })),
    alert_rule_test: alerts.map(([time, alertname]) => ({ alertname, eval_time: `${time}s`, exp_alerts: [] })),
  };
  const report = await onPromtool(ruleFile(areas, {}), [test], `${interval}s`).then(
    () => '',
    (error) => error.message,
  );
  if (/, err: |error|panic/.test(report.replace(/error_bound/g, ''))) throw new Error(report.slice(0, 4000));
  const labelsIn = (text) =>
    Object.fromEntries(
      [...text.matchAll(/(\w+)=("(?:[^"\\]|\\.)*")/g)].map(([, name, value]) => [name, JSON.parse(value)]),
    );
  const sections = report.split(/^\s*(?=expr: |alertname: )/m);
  const find = (subject, time) =>
    sections
      .find((text) => text.startsWith(subject) && parseDuration(/, time: (\w+)/.exec(text)[1]) === time)
      ?.split('got:')[1] ?? '';
  return {
    samples: queries.map(([time, expr]) =>
      [...find(`expr: ${JSON.stringify(expr)},`, time).matchAll(/\{(.*?)\} ([^\s,]+)/g)].map(([, labels, value]) => ({
        labels: labelsIn(labels),
        value: Number(value),
      })),
    ),
    alerts: alerts.map(([time, name]) =>
      [...find(`alertname: ${name},`, time).matchAll(/Labels:(.*)\n\s*Annotations:(.*)/g)].map(
        ([, labels, annotations]) => ({
          labels: labelsIn(labels),
          ...labelsIn(annotations),
        }),
      ),
    ),
  };
}
