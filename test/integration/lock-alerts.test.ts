import { test } from 'vitest';
import { firingAt, firingWith, given, neverFired, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

/** Two daemons read the same store, and differ on the severity of another alert. */
const seen = (metric, values, more = '') => ({
  [`skewwatch_lock_${metric}{election="e",team="jobs",instance="1"${more}}`]: values,
  [`skewwatch_lock_${metric}{election="e",team="jobs",instance="2",severities="NoLeader=info"${more}}`]: values,
});

describeWith(ruleTools, 'the lock alerts', () => {
  test('fire once for each lock, reach its team, and end', () =>
    testRules('lock', [
      given(
        seen('time_error_seconds', '32400x3 stale'),
        firingWith('2m', 'LockTimeWrong', { election: 'e', severity: 'warning', team: 'jobs' }),
        firingAt('15m', 'LockTimeWrong', 0),
      ),
      given(
        seen('late_renewal_seconds', '0x3 stale'),
        firingAt('2m', 'LockRenewedLate'),
        firingAt('15m', 'LockRenewedLate', 0),
      ),
      given(
        seen('overlong_seconds', '0x8 stale', ',reason="no_expiry"'),
        firingAt('3m', 'LockHeldTooLong', 0),
        firingAt('7m', 'LockHeldTooLong'),
        firingAt('19m', 'LockHeldTooLong', 0),
      ),
      given(seen('row_missing', '1x8 stale'), firingAt('7m', 'LockNotFound'), firingAt('19m', 'LockNotFound', 0)),
      given(seen('row_missing', '1x1 stale'), neverFired('19m', 'Lock.*')),
    ]));
});
