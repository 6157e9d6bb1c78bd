import type { Duration, Instant } from '../../core/time.ts';
import type { Event, JournalRecord } from '../../journal/model.ts';
import type { HostOf } from '../model.ts';

/** A step can itself end a tenure, and a remote step is seen only at the next probe. */
const SLACK: Duration = 5;

/** Which hosts have a member that leads, as the elections' tenure events tell. */
export class LeadingHosts {
  /** Each open tenure, by election and member. */
  readonly #open = new Map<string, { host: string; serial: number }>();
  readonly #lastLed = new Map<string, Instant>();
  readonly #hostOf: HostOf;

  /** A tenure that an earlier daemon left open counts until that daemon's last record. */
  constructor(history: readonly JournalRecord[], hostOf: HostOf) {
    this.#hostOf = hostOf;
    for (const { event } of history) this.observe(event);
    for (const { host } of this.#open.values()) this.#lastLed.set(host, history.at(-1)?.uptime ?? 0);
    this.#open.clear();
  }

  observe(event: Event): void {
    if (event.type !== 'tenure') return;
    const { election, tenure, host = this.#hostOf(election, tenure.member) } = event;
    const key = `${election}\n${tenure.member}`;
    // An earlier tenure is told again when its edges are placed better.
    if (tenure.serial < (this.#open.get(key)?.serial ?? 0)) return;
    if (tenure.open) return void this.#open.set(key, { host, serial: tenure.serial });
    this.#open.delete(key);
    // Newest last, so that hosts which have gone can be dropped from the front.
    const until = Math.max(tenure.end.hi, this.#lastLed.get(host) ?? 0);
    this.#lastLed.delete(host);
    this.#lastLed.set(host, until);
    for (const [other, at] of this.#lastLed) {
      if (event.at - at <= SLACK) break;
      this.#lastLed.delete(other);
    }
  }

  /** Whether a member on the host has led at any moment since then. Ask as soon as the moment is known. */
  ledSince(host: string, since: Instant): boolean {
    const last = this.#lastLed.get(host);
    return (last !== undefined && last >= since - SLACK) || this.#open.values().some((open) => open.host === host);
  }
}
