import { stringify } from 'yaml';
import { scratchFile, start } from './processes.js';
import { prometheus, shippedRules } from './prometheus.js';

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
