import { daemonMetrics } from '../../core/daemon-metrics.ts';
import { ofOneBoot, type RecordingRule } from '../../core/rule.ts';
import { clockMetrics } from '../metrics.ts';
import { type ClockRuleContext, withHost } from './common.ts';

/** The last hour's clock events. The two have the same labels: the target's, and `host`, `kind` and `slot`. */
export const EVENT_SIZE = 'skewwatch:clock_event_size_seconds';
export const EVENT_TIME = 'skewwatch:clock_event_timestamp_seconds';

/** Each scrape brackets the host's boot on Prometheus's time axis. */
export const BOOT_EARLIEST = 'skewwatch:clock_boot_earliest_timestamp_seconds';
const BOOT_LATEST = 'skewwatch:clock_boot_latest_timestamp_seconds';
const BOOT_MOVED = 'skewwatch:clock_boot_moved_seconds';
const MOST_BOOTS_MOVED = 'skewwatch:clock_boots_moved:count';
const FREEZE_SIZE = 'skewwatch:clock_freeze_size_seconds';
const FREEZE_TIME = 'skewwatch:clock_freeze_timestamp_seconds';

const KEPT_FOR = 3600;
/** How fast an unscraped host's uptime may drift from Prometheus's clock. */
const DRIFT = 0.0005;
const LAST_FREEZE = { kind: 'freeze', slot: 'scrape-last' };
const LONGEST_FREEZE = { kind: 'freeze', slot: 'scrape-longest' };

/** A host whose uptime stood still seems to have booted later than every earlier scrape allowed. */
function freezeRules({ series, scoped, thresholds }: ClockRuleContext): RecordingRule[] {
  const uptime = series(daemonMetrics.uptime);
  const slew = 'kind="slew"';
  const slewedLately = `${series(clockMetrics.eventUptime, slew)} > ignoring (kind, slot, epoch) group_left () ${ofOneBoot(uptime)} - 300`;
  const lastSize = `${FREEZE_SIZE}{slot="${LAST_FREEZE.slot}"}`;
  const lastTime = `${FREEZE_TIME}{slot="${LAST_FREEZE.slot}"}`;
  const sameTarget = 'ignoring (kind, slot)';
  const isLongest = `${lastSize} >= max_over_time(${lastSize}[1h])`;
  return [
    { record: BOOT_EARLIEST, expr: `timestamp(${uptime}) - ${uptime}` },
    {
      // It is carried while the target is down, which a frozen host is.
      record: BOOT_LATEST,
      expr: `
        (timestamp(${uptime}) - ${uptime} + ignoring (epoch) group_left () ${series('scrape_duration_seconds')})
        or
        (${BOOT_LATEST} + (time() - timestamp(${BOOT_LATEST})) * ${DRIFT} and ignoring (epoch) (${series('up')} == 0))`,
    },
    {
      // A backward slew loses uptime too.
      record: BOOT_MOVED,
      expr: `
        max without (epoch) (${BOOT_EARLIEST} - min_over_time(${BOOT_LATEST}[3m]) >= ${thresholds.clock_freeze})
        unless ignoring (kind, slot)
        ((${series(clockMetrics.eventSize, slew)} < 0) and (${slewedLately}))`,
    },
    {
      // If most hosts seem to freeze at once, it was Prometheus's own clock that jumped.
      record: MOST_BOOTS_MOVED,
      expr: `(count by (${scoped()}) (${BOOT_MOVED}) > 1) > count by (${scoped()}) (${BOOT_EARLIEST}) / 2`,
    },
    {
      record: FREEZE_SIZE,
      labels: LAST_FREEZE,
      expr: `
        max without (kind, slot) (${lastSize}) > ${BOOT_MOVED}
        or
        ${BOOT_MOVED}`,
    },
    {
      record: FREEZE_TIME,
      labels: LAST_FREEZE,
      expr: `(${lastTime} and ${sameTarget} ${BOOT_MOVED}) or ${sameTarget} (${BOOT_MOVED} * 0 + time())`,
    },
    { record: FREEZE_TIME, labels: LONGEST_FREEZE, expr: `${lastTime} and (${isLongest})` },
    { record: FREEZE_SIZE, labels: LONGEST_FREEZE, expr: isLongest },
  ];
}

/** Both series outlive their target, since a host that is cut off in an incident cannot be scraped. */
export function eventRules(context: ClockRuleContext): RecordingRule[] {
  const { series, scoped } = context;
  const placed = `${series(clockMetrics.eventUptime)} + ignoring (kind, slot, epoch) group_left () ${ofOneBoot(BOOT_EARLIEST)}`;
  const hosted = (expr: string) => withHost(context, expr, 'kind', 'slot');
  return [
    ...freezeRules(context),
    {
      record: EVENT_TIME,
      expr: `
        (${hosted(`(${placed}) or ${FREEZE_TIME}`)}
        or
        (${EVENT_TIME} > time() - ${KEPT_FOR}))
        unless
        ((${hosted(FREEZE_TIME)} or ${EVENT_TIME}{slot=~"scrape-.*"})
        and on (${scoped()}) last_over_time(${MOST_BOOTS_MOVED}[5m]))`,
    },
    {
      record: EVENT_SIZE,
      expr: `
        (${hosted(`${series(clockMetrics.eventSize)} or ${FREEZE_SIZE}`)}
        or
        ${EVENT_SIZE})
        and ${EVENT_TIME}`,
    },
  ];
}
