import type { Context } from '../core/context.ts';
import type { Clock, Duration, Instant } from '../core/time.ts';
import type { JournalRecord } from '../journal/model.ts';
import type { Remembered, RememberedTenure } from './trackers/election.ts';

/** An election or a tenure that was last seen longer ago than this is not taken up again. */
const REMEMBERED_FOR: Duration = 86_400;
/** A member may have led while it was unwatched. After a shorter time than this, its predecessor's agent still allows NoLeader. */
const BRIEF_ABSENCE: Duration = 12 * 3600;

interface Waiting {
  newest: Map<string, RememberedTenure>;
  unledSince?: Instant;
  leftAt: Instant;
}

/** What waits for its election to start: from an earlier daemon, and from an election that a reload stopped. */
export class TenureHistory {
  readonly #waiting = new Map<string, Waiting>();

  constructor({ earlierBoots, history, clock }: Pick<Context, 'earlierBoots' | 'history' | 'clock'>) {
    for (const record of earlierBoots) this.#takeOver(record, clock);
    for (const { event } of history) {
      if (event.type === 'tenure') this.leave(event.election, { tenures: [event] }, event.at);
      if (event.type === 'unled') this.leave(event.election, { tenures: [], unledSince: event.since }, event.at);
    }
  }

  leave(election: string, { tenures, unledSince }: Remembered, leftAt: Instant): void {
    if (tenures.length === 0 && unledSince === undefined) return;
    const { newest = new Map<string, RememberedTenure>() } = this.#waiting.get(election) ?? {};
    this.#waiting.set(election, { newest, unledSince, leftAt });
    for (const each of tenures) {
      const { member, serial } = each.tenure;
      if (serial >= (newest.get(member)?.tenure.serial ?? 0)) newest.set(member, each);
    }
  }

  /** A found lock that was deleted may never start again. The elections wait in the order in which they left. */
  forgetOld(now: Instant): void {
    for (const [election, { leftAt }] of this.#waiting) {
      if (now - leftAt < REMEMBERED_FOR) return;
      this.#waiting.delete(election);
    }
  }

  /** It is handed out once. */
  take(election: string, now: Instant): Remembered {
    const { newest, unledSince, leftAt = -Infinity } = this.#waiting.get(election) ?? {};
    this.#waiting.delete(election);
    const tenures = [...(newest?.values() ?? [])]
      .filter(({ tenure }) => now - tenure.end.hi < REMEMBERED_FOR)
      .map(({ host, tenure }) => ({ host, tenure: { ...tenure } }));
    return { tenures, unledSince: now >= leftAt && now - leftAt < BRIEF_ABSENCE ? unledSince : undefined };
  }

  /** Tenures do not outlast a boot. The time without a leader does, though only the wall clock can carry it over. */
  #takeOver({ event, uptime, wall }: JournalRecord, clock: Clock): void {
    if (event.type === 'tenure') this.#waiting.delete(event.election);
    if (event.type !== 'unled') return;
    const shift = wall - uptime - (clock.wall() - clock.now());
    this.leave(event.election, { tenures: [], unledSince: event.since + shift }, event.at + shift);
  }
}
