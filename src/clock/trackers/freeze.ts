import { intersect, middle } from '../../core/bracket.ts';
import type { Duration } from '../../core/time.ts';
import type { ClockEvent } from '../model.ts';
import type { Jump } from './server-filter.ts';

const SHORTEST_FREEZE: Duration = 0.25;

/**
 * When a VM is paused all its clocks stop, so the only sign is that NTP servers seem to jump ahead. One server that is
 * stepped looks the same, so most servers, and at least two, must show the same jump.
 */
export class FreezeDetector {
  readonly #jumps = new Map<string, Jump>();
  #lastFreeze = Number.NEGATIVE_INFINITY;

  /** `servers` is how many give a measurement now. */
  observe(source: string, jump: Jump, servers: number): ClockEvent | undefined {
    // A server that is polled later than the others would report the same freeze again.
    if (jump.size.lo < SHORTEST_FREEZE || jump.since < this.#lastFreeze) return undefined;
    let { size, since, at } = jump;
    let agreeing = 1;
    this.#jumps.delete(source);
    for (const other of this.#jumps.values()) {
      const agreed = other.at > since && intersect(size, other.size);
      if (!agreed) continue;
      agreeing++;
      size = agreed;
      since = Math.max(since, other.since);
      at = Math.min(at, other.at);
    }
    this.#jumps.set(source, jump);
    if (agreeing < 2 || agreeing <= servers / 2) return undefined;
    this.#jumps.clear();
    this.#lastFreeze = at;
    return { type: 'freeze', at, since, size: middle(size) };
  }
}
