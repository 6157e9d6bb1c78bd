import { type AlertRule, promDuration, ruleArea, seconds } from '../core/rule.ts';
import { gravest } from './alert-parts.ts';
import { lockMetrics as metrics } from './lock-faults.ts';

const LOCK = 'The lock of election {{ $labels.election }}';

/** Faults of a lock itself. They need only its store, and no member. */
export const lockRules = ruleArea({
  thresholds: {
    lock_fault_for: seconds(300, 'How long a lock may be held too long, or have no row, before it warns.'),
  },
  groups(context) {
    const { series, thresholds } = context;
    const lasting = promDuration(thresholds.lock_fault_for);
    const alerts: Omit<AlertRule, 'severity' | 'dashboard'>[] = [
      {
        alert: 'LockTimeWrong',
        comment:
          "The daemon compares the time in the lock's row with the store's own clock, and holds a fault for 15 minutes.",
        expr: gravest(context, series(metrics.timeError)),
        summary: "A lock was taken in the future or in the past, by its store's clock.",
        description: `${LOCK} was stamped {{ humanizeDuration $value }} from its store's own time; positive is in the future. Its holder has another time zone or a wrong clock.`,
        action: "Make every node write the store's time.",
      },
      {
        alert: 'LockHeldTooLong',
        comment: "The series exists only past the store's longest_hold. Its reason says what the value measures.",
        expr: gravest(context, series(metrics.overlong), { subject: 'election, reason' }),
        for: lasting,
        summary: 'A lock is held far too long, or would be if its holder died.',
        description: `${LOCK} {{ if eq $labels.reason "lease" }}has {{ humanizeDuration $value }} left on its lease{{ else if eq $labels.reason "held" }}has been held for {{ humanizeDuration $value }}{{ else }}never expires{{ end }}.`,
        action: 'Run `skewwatch check` to see its holder, and find out whether that still works.',
      },
      {
        alert: 'LockRenewedLate',
        comment: 'The daemon holds a renewal with under a tenth of the lease to spare for 15 minutes.',
        expr: gravest(context, series(metrics.renewedWith), { least: true }),
        summary: 'A lease was renewed only just in time.',
        description: `${LOCK} was renewed with at most {{ humanizeDuration $value }} left. A slightly longer pause would have let a second holder in.`,
        action: 'Look for what held its holder up, and lengthen the lease or renew it sooner.',
      },
      {
        alert: 'LockNotFound',
        comment: 'Such a lock reads as free for ever, which must not pass for health.',
        expr: gravest(context, series(metrics.noRow)),
        for: lasting,
        summary: "A lock's name matches no row of its table.",
        description: `${LOCK} has no row in its table, so nothing is being watched.`,
        action: 'Compare the name in the config with those in the table.',
      },
    ];
    const rules = alerts.map(
      (alert): AlertRule => ({ ...alert, severity: 'warning', dashboard: 'leaders', routed: true }),
    );
    return [{ name: 'skewwatch-locks', rules }];
  },
});
