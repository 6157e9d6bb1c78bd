import { test } from 'vitest';
import { firingAt, neverFired, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

const series = (name, values, labels = '') => ({
  series: `skewwatch_ttl_${name}{store="tokens",member="us",instance="i",cluster="c",replica="1",${labels}}`,
  values,
});
const check = (input_series, ...promql_expr_test) =>
  testRules('ttl', [{ interval: '1m', input_series, promql_expr_test }]);
const LABELS = 'store="tokens",member="us",cluster="c"';

describeWith(ruleTools, 'the TTL alerts', () => {
  const DIRECTIONS = [
    ['TTLExpiresEarly', 'early', -25, 'TTLExpiresLate'],
    ['TTLExpiresLate', 'late', 40, 'TTLExpiresEarly'],
  ];
  const violation = (direction, ages, skews, labels = '') => [
    series('last_violation_age_seconds', ages, `direction="${direction}",${labels}`),
    series('last_violation_skew_seconds', skews, `direction="${direction}",${labels}`),
  ];

  test.each(DIRECTIONS)(
    '%s fires at once, and resolves 15 minutes after the last violation',
    (alert, direction, skew, other) =>
      check(
        violation(direction, '_x3 10 10 10+60x30', `_x3 ${skew}+0x32`),
        firingAt('2m', alert, 0),
        firingAt('3m', alert, 1, `${LABELS},severity="critical"`),
        firingAt('19m', alert),
        firingAt('20m', alert, 0),
        neverFired('30m', other),
      ),
  );

  test.each(DIRECTIONS)('%s outlasts a restart of the daemon', (alert, direction, skew) =>
    check(violation(direction, '10 stale', `${skew} stale`), firingAt('14m', alert), firingAt('16m', alert, 0)),
  );

  test("a violation stays one alert when another alert's severity is changed", () => {
    const reloaded = violation('late', '_ 10', '_ 40', 'severities="TTLSkewPredicted=info"');
    return check([...violation('late', '10 stale', '40 stale'), ...reloaded], firingAt('2m', 'TTLExpiresLate'));
  });

  const prediction = (broken) => [
    series('predicted_skew_seconds', '40x20'),
    series('predicted_violation', broken, 'direction="late"'),
    series('predicted_violation', '0x20', 'direction="early"'),
  ];

  test('TTLSkewPredicted warns after 2 minutes, and resolves', () =>
    check(
      prediction('0 1x8 0x10'),
      firingAt('2m', 'TTLSkewPredicted', 0),
      firingAt('3m', 'TTLSkewPredicted', 1, `${LABELS},direction="late",severity="warning"`),
      firingAt('10m', 'TTLSkewPredicted', 0),
      neverFired('20m', 'TTLExpires.*'),
    ));

  test('TTLSkewPredicted lets a clock that is soon corrected pass', () =>
    check(prediction('0 1 0x18'), neverFired('20m', 'TTL.*')));

  test('TTLMeasurementBlind names the measurement after 5 minutes, and resolves', () =>
    check(
      [
        series('blind_seconds', '0+60x8 0x5', 'measurement="observed"'),
        series('blind_seconds', '0x14', 'measurement="predicted"'),
      ],
      firingAt('5m', 'TTLMeasurementBlind', 0),
      firingAt('6m', 'TTLMeasurementBlind'),
      firingAt('6m', 'TTLMeasurementBlind', 1, 'measurement="observed",severity="warning"'),
      firingAt('9m', 'TTLMeasurementBlind', 0),
    ));
});
