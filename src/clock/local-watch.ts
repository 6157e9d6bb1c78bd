import type { Context } from '../core/context.ts';
import { formatDuration } from '../core/duration.ts';
import { NO_LABELS, type Samples } from '../core/metric.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { Event } from '../journal/model.ts';
import type { Libc } from '../systems/kernel/libc.ts';
import { notifySteps, type StepNotifier } from '../systems/kernel/step-notifier.ts';
import { clockMetrics } from './metrics.ts';
import type { ClockEvent, LocalReading } from './model.ts';
import { stepWhileDown } from './trackers/downtime.ts';
import type { LeadingHosts } from './trackers/leaders.ts';
import { LocalClock, POLL_INTERVAL } from './trackers/local.ts';
import type { Motion } from './trackers/motion.ts';
import { HOUR, RecentEvents } from './trackers/recent.ts';

/** In a storm of steps, the first BURST are each read, and then SUSTAINED a second. Steps between two reads are summed. */
const BURST = 1000;
const SUSTAINED = 10;
/** The kernel may tell of a step this long after a poll has found it. */
const NOTIFICATION_LAG: Duration = 1;
const SMALLEST_WARNED: Duration = 0.001;

const MESSAGES: Record<ClockEvent['type'], string> = {
  step: 'the clock was stepped by',
  leap: 'a leap second stepped the clock by',
  suspend: 'the host was suspended for',
  freeze: 'the host was frozen for',
  slew: 'the clock was slewed fast by',
  stall: 'this daemon did not run for',
};

const isClockEvent = (event: Event): event is ClockEvent => Object.hasOwn(MESSAGES, event.type);

const tally = <Labels>(labels: Labels) => ({ labels, count: 0 });

/** Watches this host's own clocks, and keeps the record of all clock events. */
export class LocalWatch {
  readonly tracker: LocalClock;
  readonly recent: RecentEvents;
  readonly #steps = { forward: tally({ direction: 'forward' }), backward: tally({ direction: 'backward' }) };
  readonly #others = new Map(['leap', 'suspend', 'freeze', 'slew', 'stall'].map((kind) => [kind, tally({ kind })]));
  readonly #poll: ProbeHandle;
  readonly #notifier?: StepNotifier;
  #budget = BURST;
  #paused = false;
  #checking = false;
  #jumpedAt = Number.NEGATIVE_INFINITY;
  #cancelled = 0;
  readonly #read: () => LocalReading;
  readonly #context: Context;
  readonly #leaders: LeadingHosts;

  constructor(read: () => LocalReading, libc: Libc | undefined, leaders: LeadingHosts, context: Context) {
    this.recent = new RecentEvents(context.host);
    this.#leaders = leaders;
    this.#read = read;
    this.#context = context;
    this.#notifier = libc && notifySteps(libc, () => this.#onNotified());
    const first = read();
    this.tracker = new LocalClock(first);
    // A restarted pod is a new target, on which every exported event alerts anew. So these are kept for less long.
    for (const { event } of context.history) if (isClockEvent(event)) this.recent.add(event, HOUR);
    const missed = stepWhileDown(context.history, first);
    if (missed) this.record(missed);
    this.#poll = context.scheduler.add({
      probe: 'clock',
      target: 'local',
      interval: POLL_INTERVAL,
      timeout: 1,
      ask: async () => this.#onPoll(),
      abort() {},
      onAnswer() {},
    });
  }

  /** Reads the clocks now, and records whatever has happened. */
  check(): Motion {
    // The journal asks for the offset as it writes an event, which calls this again. In a storm that would never end.
    if (this.#checking) return this.tracker.motion;
    const { steps } = this.tracker.motion;
    this.#checking = true;
    try {
      for (const event of this.tracker.observe(this.#read())) this.record(event);
    } finally {
      this.#checking = false;
    }
    const { motion, slew } = this.tracker;
    if (motion.steps !== steps) this.#jumpedAt = motion.at;
    if (slew.current) this.recent.add(slew.current);
    return motion;
  }

  /** Reads the clocks now and changes nothing, as a scrape must. */
  peek(): Motion {
    return this.tracker.peek(this.#read());
  }

  record(seen: ClockEvent): void {
    const { type, size, ongoing, at, since = at } = seen;
    const led = type === 'step' && size < 0 && this.#leaders.ledSince(this.#context.host, since);
    const event: ClockEvent = led ? { ...seen, led } : seen;
    this.recent.add(event);
    this.#context.emit(event);
    const counter = type === 'step' ? this.#steps[size < 0 ? 'backward' : 'forward'] : this.#others.get(type);
    if (counter && (type !== 'slew' || ongoing)) counter.count++;
    const level = Math.abs(size) < SMALLEST_WARNED || ongoing || this.#budget < SUSTAINED ? 'debug' : 'warn';
    this.#context.log[level]({ kind: type, seconds: size }, `${MESSAGES[type]} ${formatDuration(size)}`);
  }

  collect(samples: Samples, at: Instant): void {
    const { lastStep } = this.recent;
    for (const { labels, count } of Object.values(this.#steps)) samples.add(clockMetrics.steps, labels, count);
    for (const { labels, count } of this.#others.values()) samples.add(clockMetrics.events, labels, count || undefined);
    samples.add(clockMetrics.cancelledSteps, NO_LABELS, this.#notifier && this.#cancelled);
    samples.add(clockMetrics.lastStep, NO_LABELS, lastStep?.size);
    samples.add(clockMetrics.lastStepAge, NO_LABELS, lastStep && at - lastStep.at);
    samples.add(clockMetrics.recentSteps, NO_LABELS, this.recent.stepCount(at));
    samples.add(clockMetrics.stepResolution, NO_LABELS, this.tracker.resolution);
    samples.add(clockMetrics.stepNotification, NO_LABELS, this.#notifier !== undefined && !this.#paused);
    samples.add(clockMetrics.slewRate, NO_LABELS, this.tracker.slew.rate);
    for (const { labels, event } of this.recent.slots(at)) {
      samples.add(clockMetrics.eventSize, labels, event.size);
      samples.add(clockMetrics.eventAge, labels, at - event.at);
      samples.add(clockMetrics.eventUptime, labels, event.at);
    }
  }

  stop(): void {
    this.#poll.stop();
    this.#notifier?.close();
    // The next daemon compares the clock with our last record, so every step until now must be on record.
    this.check();
    for (const event of this.tracker.slew.end()) this.record(event);
  }

  #onNotified(): void {
    const before = this.tracker.motion.at;
    this.check();
    if (this.#jumpedAt < before - NOTIFICATION_LAG) this.#cancelled++;
    this.#paused = --this.#budget < 1;
    if (this.#paused) this.#notifier?.pause();
  }

  #onPoll(): void {
    this.check();
    this.#budget = Math.min(BURST, this.#budget + SUSTAINED * POLL_INTERVAL);
    if (this.#paused) this.#notifier?.resume();
    this.#paused = false;
  }
}
