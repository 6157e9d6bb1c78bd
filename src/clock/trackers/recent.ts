import type { Duration, Instant } from '../../core/time.ts';
import type { ClockEvent } from '../model.ts';

export const HOUR: Duration = 3600;
/** Long enough to be scraped after a partition, and shorter than the day that the rules look back. */
const LONG_KEPT_FOR: Duration = 23 * HOUR;
const SMALLEST_LONG_KEPT: Duration = 0.01;
const LARGEST_KEPT = 3;
/** The newest event of each class is kept too, so that a few huge old events cannot hide a new one from the alerts. */
const SIZE_CLASSES: readonly Duration[] = [1, 0.1, 0.01, 0];
/** More than one kind can fill: the largest and the newest of each class, forward, backward, and on a leader. */
const SLOTS = 23;
const SMALLEST_COUNTED_STEP: Duration = 0.001;
const MOST_COUNTED_STEPS = 1000;

export interface Slot {
  readonly labels: { readonly host: string; readonly kind: string; readonly slot: string; readonly led: string };
  event: ClockEvent;
  keptFor: Duration;
}

const magnitude = (event: ClockEvent) => Math.abs(event.size);
const sizeClass = (event: ClockEvent) => SIZE_CLASSES.findIndex((least) => magnitude(event) >= least);
const keptFor = (event: ClockEvent) => (magnitude(event) < SMALLEST_LONG_KEPT ? HOUR : LONG_KEPT_FOR);

/** Picks the events to keep from a list of alike ones, newest first. */
function significant(events: ClockEvent[]): Set<ClockEvent | undefined> {
  const largest = events.toSorted((a, b) => magnitude(b) - magnitude(a)).slice(0, LARGEST_KEPT);
  return new Set([...largest, ...SIZE_CLASSES.map((_, index) => events.find((event) => sizeClass(event) === index))]);
}

/** One host's most significant recent events. Each has a numbered slot, which bounds the series that a storm makes. */
export class RecentEvents {
  lastStep?: ClockEvent;
  #slots: Slot[] = [];
  readonly #stepTimes: Instant[] = [];
  readonly #host: string;

  constructor(host: string) {
    this.#host = host;
  }

  add(event: ClockEvent, lifetime = keptFor(event)): void {
    const { type } = event;
    if (type === 'stall') return;
    if (type === 'step') this.#countStep(event);
    this.#slots = this.slots(event.at);
    const ofKind = this.#slots.filter((slot) => slot.event.type === type);
    const growing = type === 'slew' && ofKind.find((slot) => slot.event.since === event.since);
    if (growing) {
      growing.event = event;
      return;
    }
    const alike = ofKind.filter((slot) => slot.event.size < 0 === event.size < 0 && slot.event.led === event.led);
    const kept = significant([event, ...alike.map((slot) => slot.event).reverse()]);
    this.#slots = this.#slots.filter((slot) => !alike.includes(slot) || kept.has(slot.event));
    // The number follows from the event's time, so that it keeps its slot after a restart and does not alert again.
    let free = Math.floor((event.since ?? event.at) * 1000) % SLOTS;
    while (this.#slots.some(({ labels }) => labels.kind === type && labels.slot === `${free}`))
      free = (free + 1) % SLOTS;
    const labels = { host: this.#host, kind: type, slot: `${free}`, led: event.led ? 'true' : '' };
    this.#slots.push({ labels, event, keptFor: lifetime });
  }

  remove(event: ClockEvent): void {
    this.#slots = this.#slots.filter((slot) => slot.event !== event);
  }

  /** Oldest first. */
  slots(now: Instant): Slot[] {
    return this.#slots.filter(({ event, keptFor }) => now - event.at < keptFor);
  }

  stepCount(now: Instant): number {
    return this.#stepTimes.filter((at) => now - at < HOUR).length;
  }

  #countStep(step: ClockEvent): void {
    this.lastStep = step;
    if (magnitude(step) < SMALLEST_COUNTED_STEP) return;
    if (this.#stepTimes.push(step.at) > MOST_COUNTED_STEPS) this.#stepTimes.shift();
  }
}
