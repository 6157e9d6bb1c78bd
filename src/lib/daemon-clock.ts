import { type Bracket, middle, radius, shift, widen } from '../core/bracket.ts';
import type { Duration, Instant } from '../core/time.ts';
import { type Clocks, hostClocks, type TimeReading } from './clock.ts';

export interface DaemonClockOptions {
  /** The metrics of the skewwatch daemon on this very host. `http://127.0.0.1:19123/metrics` by default. */
  url?: string;
  /** For a daemon that asks for a password. */
  headers?: Record<string, string>;
  /** Seconds between requests. 1 by default. */
  interval?: Duration;
  /** Seconds after which a bound is stale, and so unknown. Five intervals by default. */
  maxAge?: Duration;
  /** Told why a request gave no bound. By default, a process warning for the first of a run. */
  onError?(error: Error): void;
  /** For tests. By default CLOCK_BOOTTIME and the system's wall clock. */
  clock?: Clocks;
}

export interface DaemonClock {
  /** The time, corrected by the daemon's offset, and its bound. With no fresh bound, the bare wall clock. No I/O. */
  read(): TimeReading;
  close(): void;
}

/** chrony's fastest slew, 1/12, bends the monotonic clock too. A clock slowed by that loses 1/11 of what it counts. */
const FASTEST_DRIFT = 1 / 11;

const gauge = (exposition: string, name: string) => Number(new RegExp(`^${name} (\\S+)`, 'm').exec(exposition)?.[1]);

/** `base` is true time minus our monotonic clock. Carried on that clock, it is proof against steps of the wall clock. */
interface Sample {
  base: Bracket;
  sent: Instant;
}

/** Undefined if the daemon has no verdict. */
async function askDaemon(url: URL, init: RequestInit, clock: Clocks): Promise<Sample | undefined> {
  const sent = clock.now();
  const response = await fetch(url, init);
  const exposition = await response.text();
  const received = clock.now();
  if (!response.ok) throw new Error(`the daemon answered HTTP ${response.status}; check url and headers`);
  const time = gauge(exposition, 'skewwatch_clock_time_seconds') + gauge(exposition, 'skewwatch_clock_offset_seconds');
  const bound = gauge(exposition, 'skewwatch_clock_error_bound_seconds');
  if (!Number.isFinite(time + bound)) return undefined;
  return { base: widen({ lo: time - received, hi: time - sent }, bound), sent };
}

/** Follows the local daemon's verdict on the clock. It resolves after the first request, whatever came of it. */
export async function followDaemonClock(options: DaemonClockOptions = {}): Promise<DaemonClock> {
  const { headers, interval = 1, maxAge = 5 * interval } = options;
  const url = new URL(options.url ?? 'http://127.0.0.1:19123/metrics');
  if (url.username || url.password) throw new TypeError('url must hold no password; send it in headers');
  if (!(interval >= 0.001 && maxAge > interval && maxAge <= 3600)) {
    throw new RangeError('interval must be at least 0.001 seconds, and maxAge longer than it and at most 3600');
  }
  const clock = options.clock ?? (await hostClocks());
  let last: Sample | undefined;
  let timer: NodeJS.Timeout | undefined;
  let failing = false;
  let closed = false;

  const warn = (error: Error) => failing || process.emitWarning(`no clock bound: ${error.message}`, 'SkewwatchExpiry');
  const { onError = warn } = options;

  async function refresh() {
    try {
      const signal = AbortSignal.timeout(Math.ceil(maxAge * 1000));
      last = await askDaemon(url, { headers, signal, redirect: 'error' }, clock);
      if (!last) throw new Error('the daemon cannot bound this clock; run "skewwatch check" to see why');
      failing = false;
    } catch (error) {
      onError(error as Error);
      failing = true;
    } finally {
      if (!closed) timer = setTimeout(refresh, interval * 1000).unref();
    }
  }
  await refresh();

  return {
    read() {
      const now = clock.now();
      if (!last || now - last.sent > maxAge) return { now: clock.wall() };
      const time = widen(shift(last.base, now), (now - last.sent) * FASTEST_DRIFT);
      return { now: middle(time), errorBound: radius(time) };
    },
    close() {
      closed = true;
      clearTimeout(timer);
    },
  };
}
