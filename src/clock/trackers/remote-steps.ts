import type { Duration, Instant } from '../../core/time.ts';
import type { ClockEvent } from '../model.ts';
import { RecentEvents, type Slot } from './recent.ts';

/** Within this time every remote clock has been read again. A forward step is held back for so long. */
const ROUND: Duration = 30;
/** Two readings of one jump differ by their round trips. */
const isSameSize = (a: Duration, b: Duration) => a < 0 === b < 0 && Math.abs(a - b) <= 0.1 + Math.abs(a) / 20;

/**
 * The steps of other hosts' clocks. They are measured on our uptime, so a step of our own clock does not disturb them.
 * But if our host is frozen, uptime stops, and every other clock seems to jump forward. Such jumps are left out.
 */
export class RemoteSteps {
  /** When this host last seemed to have been frozen. */
  frozenAt: Instant = -Infinity;
  readonly #hosts = new Map<string, RecentEvents>();
  /** The steps of the last round. Another probe may yet report one, and a forward one may turn out to be a freeze of ours. */
  #round: { host: string; step: ClockEvent; readers: Set<string> }[] = [];
  #freeze?: { at: Instant; size: Duration };

  /** `reader` names the probe that saw the step. `hosts` is how many other hosts' clocks are being read. */
  add(host: string, reader: string, step: ClockEvent, hosts: number): void {
    const { at, size } = step;
    this.#round = this.#round.filter((seen) => at - seen.step.at < ROUND);
    // Each probe of a host reports a step once. So a second report from one probe is a second step.
    const first = this.#round.find(
      (seen) => seen.host === host && !seen.readers.has(reader) && isSameSize(size, seen.step.size),
    );
    if (first) {
      first.readers.add(reader);
      return;
    }
    this.#round.push({ host, step, readers: new Set([reader]) });
    for (const [name, events] of this.#hosts) if (events.slots(at).length === 0) this.#hosts.delete(name);
    this.#hosts.getOrInsertComputed(host, () => new RecentEvents(host)).add(step);
    if (size < 0) return;
    const alike = new Set(this.#round.filter((other) => isSameSize(size, other.step.size)).map((each) => each.host));
    const known = this.#freeze && at - this.#freeze.at < ROUND && isSameSize(size, this.#freeze.size);
    if (known || (alike.size > 1 && alike.size > hosts / 2)) this.observeFreeze(at, size);
  }

  observeFreeze(at: Instant, size: Duration): void {
    this.frozenAt = at;
    this.#freeze = { at, size };
    for (const { host, step } of this.#round) if (isSameSize(size, step.size)) this.#hosts.get(host)?.remove(step);
  }

  slots(now: Instant): Slot[] {
    return [...this.#hosts.values()]
      .flatMap((events) => events.slots(now))
      .filter(({ event }) => event.size < 0 || now - event.at >= ROUND);
  }
}
