import { stringify } from 'yaml';
import { parseDuration } from '../../src/core/duration.ts';
import { scratchFile, start } from './processes.ts';
import { prometheus, shippedRules } from './prometheus.ts';

export async function promtool(args, input = '') {
  const run = start(prometheus.bin('promtool'), args, { env: prometheus.env });
  run.child.stdin.end(input);
  return { code: await run.exited, output: run.output() };
}

/** Runs promtool's unit tests, given in its own format, on one area's shipped rules. Throws its report on failure. */
export async function testRules(areas, tests, { interval = '15s' } = {}) {
  const rule_files = [areas].flat().map((area) => shippedRules.replace('*', area));
  const file = scratchFile('rules.test.yml', stringify({ rule_files, evaluation_interval: interval, tests }));
  const { code, output } = await promtool(['test', 'rules', file]);
  if (code !== 0) throw new Error(output);
}

/** A promtool check that `count` alerts of that name, and with those label matchers, are firing at `time`. */
export const firingAt = (time, alert, count = 1, matchers = '') => ({
  expr: `count(ALERTS{alertstate="firing",alertname="${alert}",${matchers}}) or vector(0)`,
  eval_time: time,
  exp_samples: [{ labels: '{}', value: count }],
});

/** A promtool check that the alert has not fired at any moment up to `time`. */
export const neverFired = (time, alert) => ({
  expr: `count_over_time(ALERTS{alertstate="firing",alertname=~"${alert}"}[1d])`,
  eval_time: time,
  exp_samples: [],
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
  const report = await testRules(areas, [test], { interval: `${interval}s` }).then(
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
