import type { Duration, Instant } from '../../core/time.ts';
import type { ClockEvent } from '../model.ts';

const KEPT_FOR: Duration = 3600;
const LARGEST_KEPT = 3;
/** The newest event of each class is kept too, so that a few huge old events cannot hide a new one from the alerts. */
const SIZE_CLASSES: readonly Duration[] = [1, 0.1, 0.01, 0];
const SMALLEST_COUNTED_STEP: Duration = 0.001;
const MOST_COUNTED_STEPS = 1000;

export interface Slot {
  readonly labels: { readonly kind: string; readonly slot: string };
  event: ClockEvent;
}

const magnitude = (event: ClockEvent) => Math.abs(event.size);
const sizeClass = (event: ClockEvent) => SIZE_CLASSES.findIndex((least) => magnitude(event) >= least);

/** Of events of one kind and direction, newest first, those worth a slot. */
function significant(events: ClockEvent[]): Set<ClockEvent | undefined> {
  const largest = events.toSorted((a, b) => magnitude(b) - magnitude(a)).slice(0, LARGEST_KEPT);
  return new Set([...largest, ...SIZE_CLASSES.map((_, index) => events.find((event) => sizeClass(event) === index))]);
}

/** The last hour's events that matter most, each in a numbered slot that it keeps for as long as it stays. */
export class RecentEvents {
  lastStep?: ClockEvent;
  #slots: Slot[] = [];
  readonly #stepTimes: Instant[] = [];

  add(event: ClockEvent): void {
    const { type } = event;
    if (type === 'stall') return;
    if (type === 'step') this.#countStep(event);
    const ofKind = this.slots(event.at).filter((slot) => slot.event.type === type);
    const growing = type === 'slew' && ofKind.find((slot) => slot.event.since === event.since);
    if (growing) {
      growing.event = event;
      return;
    }
    const sameDirection = ofKind.filter((slot) => slot.event.size < 0 === event.size < 0);
    const kept = significant([event, ...sameDirection.map((slot) => slot.event).reverse()]);
    this.#slots = this.#slots.filter((slot) => !sameDirection.includes(slot) || kept.has(slot.event));
    let free = 0;
    while (this.#slots.some(({ labels }) => labels.kind === type && labels.slot === `${free}`)) free++;
    this.#slots.push({ labels: { kind: type, slot: `${free}` }, event });
  }

  /** Oldest first. */
  slots(now: Instant): readonly Slot[] {
    this.#slots = this.#slots.filter(({ event }) => now - event.at < KEPT_FOR);
    return this.#slots;
  }

  stepCount(now: Instant): number {
    return this.#stepTimes.filter((at) => now - at < KEPT_FOR).length;
  }

  #countStep(step: ClockEvent): void {
    this.lastStep = step;
    if (magnitude(step) < SMALLEST_COUNTED_STEP) return;
    if (this.#stepTimes.push(step.at) > MOST_COUNTED_STEPS) this.#stepTimes.shift();
  }
}
