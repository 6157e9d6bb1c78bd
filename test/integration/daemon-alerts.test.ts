import { test } from 'vitest';
import { firingAt, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

const host = { 'skewwatch_daemon_info{host="h",instance="i"}': '1x20' };
const probe = '{probe="claim",target="e/a",instance="i"}';

describeWith(ruleTools, "the alerts on skewwatch's own health", () => {
  test.each([
    [
      'SkewwatchDown',
      {
        'skewwatch_daemon_info{host="h",instance="i"}': '1x2 stale _x11 1x5',
        'up{instance="i"}': '1x2 0x11 1x5',
        'up{instance="another program"}': '0x20',
      },
    ],
    ['SkewwatchAbsent', { 'skewwatch_daemon_info{host="h",instance="i"}': '1x2 stale _x11 1x5' }],
    [
      'SkewwatchBlind',
      {
        [`skewwatch_probe_success${probe}`]: '1x2 0x11 1x5',
        [`skewwatch_probe_age_seconds${probe}`]: '0x2 60+60x11 0x5',
      },
    ],
    ['SkewwatchReloadFailed', { ...host, 'skewwatch_config_last_reload_successful{instance="i"}': '1x2 0x11 1x5' }],
    ['SkewwatchJournalUnwritable', { ...host, 'skewwatch_journal_writable{instance="i"}': '1x2 0x11 1x5' }],
  ])('%s is quiet, fires and resolves', (alert, series) =>
    testRules('daemon', [
      {
        interval: '1m',
        input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
        promql_expr_test: [firingAt('2m', alert, 0), firingAt('13m', alert), firingAt('17m', alert, 0)],
      },
    ]),
  );
});
