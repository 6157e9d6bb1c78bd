import { formatDuration } from '../core/duration.ts';
import { gauge, type Labels, type Samples } from '../core/metric.ts';
import { type about, unsettled } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import type { LockFaults } from './model.ts';

/** Each is absent while there is nothing wrong. */
export const lockMetrics = {
  timeError: gauge(
    'skewwatch_lock_time_error_seconds',
    ['election'],
    "The time at which the lock says that it was taken, minus the store's own time then. Positive is in the future. Held for 15 minutes.",
  ),
  overlong: gauge(
    'skewwatch_lock_overlong_seconds',
    ['election', 'reason'],
    'Only past `longest_hold`: the time left on the `lease`, how long it has been `held`, or 0 for `no_expiry`.',
  ),
  renewedWith: gauge(
    'skewwatch_lock_late_renewal_seconds',
    ['election'],
    'The most that was left of the lease at its last renewal with under a tenth to spare. Held for 15 minutes.',
  ),
  noRow: gauge(
    'skewwatch_lock_row_missing',
    ['election'],
    "1 if the lock's name matches no row of a table that keeps its rows.",
  ),
};

export function exportLockFaults(samples: Samples, labels: Labels<'election'>, faults: LockFaults = {}): void {
  const { timeError, overlong, renewedWith, missing } = faults;
  samples.add(lockMetrics.timeError, labels, timeError);
  if (overlong) samples.add(lockMetrics.overlong, { ...labels, reason: overlong.reason }, overlong.size);
  samples.add(lockMetrics.renewedWith, labels, renewedWith);
  if (missing === 'never_taken') samples.add(lockMetrics.noRow, labels, 1);
}

export function* lockFindings(faults: LockFaults | undefined, found: ReturnType<typeof about>): Generator<Finding> {
  const { timeError, overlong, renewedWith, missing } = faults ?? {};
  if (timeError !== undefined) {
    const when = `${formatDuration(Math.abs(timeError))} in the ${timeError > 0 ? 'future' : 'past'}`;
    const message = `the lock was taken ${when} by the store's clock, so its holder has another time zone or a wrong clock; make every node write the store's time`;
    yield found('warning', 'lock_time_wrong', message);
  }
  if (overlong) {
    const size = formatDuration(overlong.size);
    const fault = {
      lease: `the lease has ${size} left, so nobody takes over for that long if its holder dies`,
      held: `the lock has been held for ${size}, so its job has not run again since`,
      no_expiry: 'the lock never expires, so nobody takes over if its holder dies',
    }[overlong.reason];
    const remedy =
      overlong.reason === 'no_expiry'
        ? 'take it with a lifetime'
        : "look at its holder, or raise the store's longest_hold";
    const finding = found('warning', 'lock_held_too_long', `${fault}; ${remedy}`);
    // Some programs set a key first and its lifetime second.
    yield overlong.reason === 'no_expiry' ? unsettled(finding) : finding;
  }
  if (renewedWith !== undefined) {
    const message = `the lease was renewed with at most ${formatDuration(renewedWith)} left, so a slightly longer pause would have let a second holder in; lengthen the lease, or renew it sooner`;
    yield found('warning', 'lock_renewed_late', message);
  }
  if (missing === 'never_taken')
    yield found(
      'warning',
      'lock_not_found',
      "no row has the lock's name; check its spelling and the table, unless it has never been taken",
    );
  if (missing === 'maybe_free')
    yield found(
      'ok',
      'lock_never_seen',
      'the lock has not been seen held, so a wrong name cannot be told from a free lock',
    );
}
