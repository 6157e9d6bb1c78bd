import { type Bracket, intersect, subtract } from '../../core/bracket.ts';
import type { Duration, Instant } from '../../core/time.ts';
import type { Measurement } from '../model.ts';
import { bracketOf, carry, type Motion, OSCILLATOR_DRIFT, type Sample } from './motion.ts';

const KEPT = 8;
/** How fast a disciplined clock likely wanders (PHI, RFC 5905). It weighs a sample's age against its delay. */
const LIKELY_DRIFT = 15e-6;
/** A change that is faster than any working oscillator's drift is a jump. */
const WORST_DRIFT = 0.002;

export interface ServerSample extends Sample {
  readonly delay: Duration;
}

/** The reference moved against this host's uptime, at some moment between the two instants. */
export interface Jump {
  size: Bracket;
  since: Instant;
  at: Instant;
}

/** One server's last samples. The one with the least delay gives the offset, and the others narrow its error bound. */
export class ServerFilter {
  #samples: ServerSample[] = [];
  #drift = OSCILLATOR_DRIFT;

  get newest(): ServerSample | undefined {
    return this.#samples.at(-1);
  }

  add(sample: ServerSample): Jump | undefined {
    const { newest } = this;
    const { at } = sample.motion;
    const standing = this.read(sample.motion);
    if (!newest || !standing || intersect(standing.bracket, bracketOf(sample))) {
      this.#samples = [...this.#samples.slice(1 - KEPT), sample];
      this.#narrowDrift(sample);
      return undefined;
    }
    this.#samples = [sample];
    const size = subtract(bracketOf(sample), standing.bracket);
    const provenDrift = this.#drift + Math.max(size.lo, -size.hi) / (at - newest.motion.at);
    if (provenDrift > WORST_DRIFT) return { size, since: newest.motion.at, at };
    this.#drift = Math.min(2 * provenDrift, WORST_DRIFT);
    return undefined;
  }

  /** A short freeze or a small step of the server also looks like drift, so a high estimate must not last for ever. */
  #narrowDrift({ offset, error, motion }: Sample): void {
    const [oldest] = this.#samples;
    if (!oldest || oldest.motion.at >= motion.at) return;
    const undrifted = carry(oldest, motion, 0);
    const most = (Math.abs(offset - undrifted.offset) + error + undrifted.error) / (motion.at - oldest.motion.at);
    this.#drift = Math.max(OSCILLATOR_DRIFT, Math.min(this.#drift, 2 * most));
  }

  clear(): void {
    this.#samples = [];
  }

  read(now: Motion): (Measurement & { bracket: Bracket; sample: ServerSample }) | undefined {
    const { newest } = this;
    if (!newest) return undefined;
    const cost = ({ delay, motion }: ServerSample) =>
      delay / 2 + (now.at - motion.at) * LIKELY_DRIFT + (now.uncertainty - motion.uncertainty);
    let best = newest;
    let bracket = bracketOf(carry(newest, now, this.#drift));
    for (const sample of this.#samples) {
      if (cost(sample) < cost(best)) best = sample;
      bracket = intersect(bracket, bracketOf(carry(sample, now, this.#drift))) ?? bracket;
    }
    const offset = Math.min(Math.max(carry(best, now).offset, bracket.lo), bracket.hi);
    return { offset, error: Math.max(offset - bracket.lo, bracket.hi - offset), bracket, sample: best };
  }
}
