import type { Instant } from '../core/time.ts';
import type { Endpoint } from '../systems/election-kind.ts';
import { KILL_ALLOWANCE } from './model.ts';

/**
 * A pod that is deleted by force leaves the list at once, and may go on leading. It stays a member for as long as it
 * says yes to every probe. After one failure its address could be another's, so it is never asked again.
 */
export class UnlistedLeaders {
  #kept = new Map<string, { endpoint: Endpoint; since: Instant }>();

  get any(): boolean {
    return this.#kept.size > 0;
  }

  has({ url }: Endpoint): boolean {
    return this.#kept.has(url);
  }

  /** Those of the members that lead, or were kept and are yet to answer, which the list lacks. */
  update(leading: readonly Endpoint[], listed: readonly Endpoint[], now: Instant): Endpoint[] {
    const missing = leading.filter(({ url }) => !listed.some((member) => member.url === url));
    this.#kept = new Map(missing.map((each) => [each.url, this.#kept.get(each.url) ?? { endpoint: each, since: now }]));
    return [...this.#kept.values()].map(({ endpoint, since }) => {
      const leaving = now - since <= KILL_ALLOWANCE;
      if (!listed.some(({ name }) => name === endpoint.name)) return { ...endpoint, leaving };
      // A StatefulSet gives its name to the next pod. While the old one is leaving, that name in the store is the new one's.
      const name = `${endpoint.name} (deleted)`;
      return { ...endpoint, name, holder: leaving ? name : endpoint.holder, leaving };
    });
  }
}
