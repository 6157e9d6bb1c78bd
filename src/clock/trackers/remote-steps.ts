import type { Duration, Instant } from '../../core/time.ts';
import type { ClockEvent } from '../model.ts';
import { RecentEvents, type Slot } from './recent.ts';

/** Within this time every remote clock has been read again. A forward step is held back for so long. */
const ROUND: Duration = 30;
/** Two readings of one jump differ by their round trips. */
const isSameSize = (a: Duration, b: Duration) => Math.abs(a - b) <= 0.1 + Math.abs(a) / 20;

/**
 * The steps of other hosts' clocks. They are measured on our uptime, so a step of our own clock does not disturb them.
 * But if our host is frozen, uptime stops, and every other clock seems to jump forward. Such jumps are left out.
 */
export class RemoteSteps {
  /** When this host last seemed to have been frozen. */
  frozenAt: Instant = -Infinity;
  readonly #hosts = new Map<string, RecentEvents>();
  /** The forward steps of the last round, which may yet turn out to be a freeze of ours. */
  #forward: { host: string; step: ClockEvent }[] = [];
  #freeze?: { at: Instant; size: Duration };

  /** `hosts` is how many other hosts' clocks are being read. */
  add(host: string, step: ClockEvent, hosts: number): void {
    const { at, size } = step;
    for (const [name, events] of this.#hosts) if (events.slots(at).length === 0) this.#hosts.delete(name);
    this.#hosts.getOrInsertComputed(host, () => new RecentEvents(host)).add(step);
    if (size < 0) return;
    this.#forward = [...this.#forward.filter((other) => at - other.step.at < ROUND), { host, step }];
    const alike = new Set(this.#forward.filter((other) => isSameSize(size, other.step.size)).map((each) => each.host));
    const known = this.#freeze && at - this.#freeze.at < ROUND && isSameSize(size, this.#freeze.size);
    if (known || (alike.size > 1 && alike.size > hosts / 2)) this.observeFreeze(at, size);
  }

  observeFreeze(at: Instant, size: Duration): void {
    this.frozenAt = at;
    this.#freeze = { at, size };
    for (const { host, step } of this.#forward) if (isSameSize(size, step.size)) this.#hosts.get(host)?.remove(step);
  }

  slots(now: Instant): Slot[] {
    return [...this.#hosts.values()]
      .flatMap((events) => events.slots(now))
      .filter(({ event }) => event.size < 0 || now - event.at >= ROUND);
  }
}
