import type { Duration } from '../../core/time.ts';
import type { Measurement } from '../model.ts';

/** Clocks that can be this close are taken to agree. */
const AGREEMENT: Duration = 0.25;
const OWN_CLOCK: Measurement = { offset: 0, error: 0 };

export interface Observer {
  host: string;
  /** True time minus its clock, by its time sources. */
  verdict?: Measurement;
  /** Its own clock has jumped of late. */
  jumped: boolean;
}

export interface RemoteOffset {
  host: string;
  reference: 'sources' | 'majority' | 'observer';
  /** The end of the error bound that is nearest to 0. Positive means that the host is behind. */
  offset: Duration;
}

const agree = (a: Measurement, b: Measurement) => Math.abs(a.offset - b.offset) <= a.error + b.error + AGREEMENT;

/** The observer's own clock if most agree with it, or else the median clock if most agree with that. */
function majorityOf(clocks: Measurement[]): Measurement | undefined {
  const median = clocks.toSorted((a, b) => a.offset - b.offset)[Math.floor(clocks.length / 2)];
  return [OWN_CLOCK, median].find(
    (one) => one && clocks.filter((other) => agree(one, other)).length > clocks.length / 2,
  );
}

/**
 * How far each host's clock is off, given the observer's clock minus each. If the observer is the wrong one, all the
 * others seem off, so its own error is taken out first: by its time sources, or else by the majority of all the clocks.
 */
export function remoteOffsets(read: ReadonlyMap<string, Measurement>, observer: Observer): RemoteOffset[] {
  // A member on the observer's host is no second clock, unless it shows another time, as through a tunnel.
  const others = [...read].filter(([host, clock]) => host !== observer.host || !agree(clock, OWN_CLOCK));
  if (others.length === 0) return [];
  const against = (reference: RemoteOffset['reference'], ownError: Measurement, clocks = others) =>
    clocks.map(([host, clock]) => {
      const offset = clock.offset + ownError.offset;
      const least = Math.max(0, Math.abs(offset) - clock.error - ownError.error);
      return { host, reference, offset: least && Math.sign(offset) * least };
    });
  if (observer.verdict) return against('sources', observer.verdict);

  const clocks = others.map(([, clock]) => clock);
  // If several clocks all differ from the observer's, that one has no vote.
  const isAlone = clocks.length > 1 && !clocks.some((clock) => agree(clock, OWN_CLOCK));
  const majority = majorityOf(isAlone ? clocks : [OWN_CLOCK, ...clocks]);
  if (majority) {
    const all = [...new Map([[observer.host, OWN_CLOCK], ...others])];
    return against('majority', { ...majority, offset: -majority.offset }, all);
  }
  return observer.jumped || isAlone ? [] : against('observer', OWN_CLOCK);
}
