import type { Logger } from 'pino';
import { daemonMetrics } from './daemon-metrics.ts';
import { formatDuration } from './duration.ts';
import { asProbeError } from './failure.ts';
import { type Labels, NO_LABELS, type Samples } from './metric.ts';
import { type BlindEvent, type ProbedMember, ProbeError, type ProbeStatus } from './probe.ts';
import type { Clock, Duration, Instant, Timed } from './time.ts';

export interface Probe<T> {
  probe: string;
  target: string;
  of?: ProbedMember;
  /** More labels for its success and age, so that its alert says whose it is. */
  labels?: Labels;
  /** A number keeps a steady beat. A function is asked after each run how long to wait. */
  interval: Duration | (() => Duration);
  /** Where in the interval the steady beat falls, from 0 to 1. Probes with one phase share a wake-up. */
  phase?: number;
  /** The wait before the first run. */
  delay?: Duration;
  timeout: Duration;
  /** A failure is normal, as when looking for a daemon that may not run: no warning, no blind spot. */
  optional?: boolean;
  /** It is one of thousands, so it has series only while it fails. */
  quiet?: boolean;
  /** It is called again at once, within the same deadline, if the server had closed the kept connection. */
  ask(): Promise<T>;
  /** Ends the request in flight: at its deadline, and when the probe is stopped. */
  abort(): void;
  /** An answer that comes after its deadline is never delivered. */
  onAnswer(answer: Timed<T>): void;
  onFailure?(error: ProbeError): void;
}

export interface ProbeHandle {
  /** Runs now, or as soon as the request in flight has ended. */
  runSoon(): void;
  stop(): void;
}

interface Services {
  clock: Clock;
  log: Logger;
  emit(event: BlindEvent): void;
}

/** A target that fails and recovers all the time is logged no more often than this. */
const LOG_SPACING: Duration = 60;

/** Runs every probe in the background, with a deadline and one request in flight each, and keeps their health. */
export class Scheduler {
  readonly #jobs = new Set<Job<unknown>>();
  readonly #totals = { runs: 0, missedRounds: 0 };
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  add<T>(probe: Probe<T>): ProbeHandle {
    const job = new Job(probe as Probe<unknown>, this.#services, this.#totals);
    this.#jobs.add(job);
    return {
      runSoon: () => job.runSoon(),
      stop: () => {
        if (this.#jobs.delete(job)) job.stop();
      },
    };
  }

  status(): ProbeStatus[] {
    return [...this.#jobs].map((job) => job.status());
  }

  collect(samples: Samples): void {
    const now = this.#services.clock.now();
    for (const job of this.#jobs) job.collect(samples, now);
    samples.add(daemonMetrics.probeRuns, NO_LABELS, this.#totals.runs);
    samples.add(daemonMetrics.missedRounds, NO_LABELS, this.#totals.missedRounds);
  }
}

class Job<T> {
  readonly #labels: Labels<'probe' | 'target'>;
  readonly #alertLabels: Labels<'probe' | 'target'>;
  readonly #failures = new Map<string, { labels: Labels<'probe' | 'target' | 'reason'>; count: number }>();
  #timer?: NodeJS.Timeout;
  #due: Instant;
  /** When the request in flight was sent. A fresh object for each, so that a late answer can be told. */
  #flight?: { sent: Instant };
  #again = false;
  #stopped = false;
  #answeredAt: Instant;
  #duration?: Duration;
  #failure?: ProbeError;
  #warnedAt = Number.NEGATIVE_INFINITY;
  #warned = false;
  private readonly probe: Probe<T>;
  readonly #services: Services;
  readonly #totals: { runs: number; missedRounds: number };

  constructor(probe: Probe<T>, services: Services, totals: { runs: number; missedRounds: number }) {
    this.probe = probe;
    this.#services = services;
    this.#totals = totals;
    this.#labels = { probe: probe.probe, target: probe.target };
    this.#alertLabels = { ...probe.labels, ...this.#labels };
    this.#answeredAt = services.clock.now();
    this.#due = this.#answeredAt + (probe.delay ?? 0);
    this.#wait(probe.delay ?? 0);
  }

  runSoon(): void {
    if (this.#flight) this.#again = true;
    else if (!this.#stopped) this.#run();
  }

  stop(): void {
    this.#stopped = true;
    this.#flight = undefined;
    clearTimeout(this.#timer);
    this.probe.abort();
    if (this.#failure) this.#blind(this.#failure, this.#services.clock.now(), true);
  }

  status(): ProbeStatus {
    const since = this.probe.optional ? undefined : this.#answeredAt;
    const failure = this.#failure && { reason: this.#failure.reason, message: this.#failure.message, since };
    return {
      ...this.#labels,
      of: this.probe.of,
      success: this.#duration === undefined ? undefined : !failure,
      duration: this.#duration,
      failure,
    };
  }

  collect(samples: Samples, now: Instant): void {
    if (this.#duration === undefined || (this.probe.quiet && !this.#failure)) return;
    samples.add(daemonMetrics.probeSuccess, this.#alertLabels, !this.#failure);
    samples.add(daemonMetrics.probeDuration, this.#labels, toMicrosecond(this.#duration));
    samples.add(daemonMetrics.probeAge, this.#alertLabels, toMicrosecond(now - this.#answeredAt));
    for (const { labels, count } of this.#failures.values()) samples.add(daemonMetrics.probeFailures, labels, count);
  }

  #wait(delay: Duration): void {
    this.#timer = setTimeout(this.#run, Math.ceil(delay * 1000));
  }

  readonly #run = async (): Promise<void> => {
    const { probe } = this;
    const { clock } = this.#services;
    clearTimeout(this.#timer);
    const flight = { sent: clock.now() };
    if (typeof probe.interval === 'number' && this.#duration !== undefined) {
      this.#totals.missedRounds += Math.max(0, Math.floor((flight.sent - this.#due) / probe.interval));
    }
    this.#flight = flight;
    this.#again = false;
    // After a stall of ours the answer may already wait in the socket: let the event loop read it first.
    this.#timer = setTimeout(() => setImmediate(() => this.#expire(flight)), probe.timeout * 1000);
    try {
      let value: T;
      try {
        value = await probe.ask();
      } catch (error) {
        if (this.#flight !== flight || !this.#wasIdleClose(error)) throw error;
        value = await probe.ask();
      }
      if (this.#flight !== flight) return;
      const received = clock.now();
      probe.onAnswer({ sent: flight.sent, received, value });
      this.#finish(flight, received, undefined);
    } catch (error) {
      this.#finish(flight, clock.now(), asProbeError(error));
    }
  };

  /**
   * A server may close an idle connection just as our request leaves, which is no failure of its own. Only a
   * connection that brought the last answer can be such a one, and asking again opens a new one.
   */
  #wasIdleClose(error: unknown): boolean {
    return this.#duration !== undefined && !this.#failure && asProbeError(error).reason === 'reset';
  }

  #expire(flight: { sent: Instant }): void {
    if (this.#flight !== flight) return;
    this.probe.abort();
    const message = `no answer within ${formatDuration(this.probe.timeout)}; check the server and the network`;
    this.#finish(flight, this.#services.clock.now(), new ProbeError('timeout', message));
  }

  #finish(flight: { sent: Instant }, now: Instant, failure: ProbeError | undefined): void {
    if (this.#flight !== flight) return;
    clearTimeout(this.#timer);
    this.#totals.runs++;
    this.#duration = now - flight.sent;
    if (failure) this.#failed(failure, now);
    else this.#succeeded(now);
    if (this.#stopped) return;
    this.#flight = undefined;
    this.#due = this.#again ? now : this.#nextDue(now);
    if (this.#again) void this.#run();
    else this.#wait(this.#due - now);
  }

  #nextDue(now: Instant): Instant {
    const { interval, phase = 0 } = this.probe;
    if (typeof interval === 'function') return now + Math.max(0, interval());
    // A timer can fire a millisecond early; that run still belongs to the beat it was set for.
    const after = Math.max(now, this.#due - now < 0.002 ? this.#due + interval / 100 : now);
    return (Math.floor(after / interval - phase) + 1 + phase) * interval;
  }

  #succeeded(now: Instant): void {
    if (this.#failure) this.#blind(this.#failure, now, true);
    if (this.#warned) this.#services.log.info(this.#labels, 'probe answers again');
    this.#warned = false;
    this.#failure = undefined;
    this.#answeredAt = now;
  }

  #failed(failure: ProbeError, now: Instant): void {
    const { reason, message } = failure;
    const counted = this.#failures.get(reason) ?? { labels: { ...this.#labels, reason }, count: 0 };
    this.#failures.set(reason, counted);
    counted.count++;
    if (!this.#failure) this.#blind(failure, now, false);
    const news = !this.#warned || this.#failure?.reason !== reason;
    if (news && (counted.count === 1 || now - this.#warnedAt >= LOG_SPACING)) {
      this.#services.log[this.probe.optional ? 'debug' : 'warn'](counted.labels, message);
      this.#warned = true;
      this.#warnedAt = now;
    }
    this.#failure = failure;
    this.probe.onFailure?.(failure);
  }

  #blind({ reason }: ProbeError, at: Instant, ended: boolean): void {
    if (!this.probe.optional)
      this.#services.emit({
        type: 'blind',
        at,
        ...this.#labels,
        of: this.probe.of,
        reason,
        since: this.#answeredAt,
        ended,
      });
  }
}

/** Shorter text on the wire, with nothing lost that was measured. */
const toMicrosecond = (seconds: Duration) => Math.round(seconds * 1e6) / 1e6;
