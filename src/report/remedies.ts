import { some } from '../findings/words.ts';
import type { Cause, Group, Overlap } from '../fleet/model.ts';

const FENCE = 'Have the shared resource refuse a write that carries an older term (a fencing token).';

function remediesForCause({ member, type, size }: Cause, { parties, members }: Overlap): string[] {
  const host = parties?.find((party) => party.member === member)?.host ?? `the host of ${member}`;
  const checkOnWaking = `A leader can be paused at any moment. Have ${member} check its lease again before each write.`;
  if (type === 'skew')
    return [
      `Bring the clocks of ${some(members)} together. Slew the wrong one, and do not step it while its member leads.`,
      "If one member judges another's lease by its own clock, let the store's clock alone decide when a lease ends.",
    ];
  if (type === 'suspend' || type === 'freeze')
    return [`Find what stopped ${host}: a suspend, a live migration or a snapshot.`, checkOnWaking, FENCE];
  if (type === 'silence') {
    const find = `Find why ${member} gave no answer: a crash, a partition, or a pause of its process.`;
    // Only a database reports how far it has written.
    return parties?.some(({ moved, wrote, timeline }) => (moved ?? wrote ?? timeline) !== undefined)
      ? [find, 'Have a former primary come back read-only, and rejoin as a replica, before clients can reach it.']
      : [find, checkOnWaking, FENCE];
  }
  return [
    size < 0
      ? `If ${member} checks its lease against the wall clock, time the lease on a monotonic clock instead.`
      : `If ${member} judges a lease by its own wall clock, let the store's clock alone decide when a lease ends.`,
    type === 'leap'
      ? `Have the time daemon of ${host} smear or slew leap seconds.`
      : `Find what moved the clock of ${host}. Let its time daemon step only at boot, and slew gently after that.`,
  ];
}

/** What would keep this overlap from happening again, by its likeliest cause. */
export function remediesFor(overlap: Overlap): string[] {
  const { causes: [cause] = [], parties = [], fenced, certainty } = overlap;
  if (fenced || certainty !== 'proven') return [];
  if (cause) return remediesForCause(cause, overlap);
  const unwatched = parties.filter(({ clockWatched }) => clockWatched === undefined).map(({ member }) => member);
  return [
    "No cause was seen. Search both members' logs for a manual promotion, or for a lost connection to the lock.",
    ...(unwatched.length > 0 ? [`Run an agent beside ${some(unwatched)}, so that a clock step there would show.`] : []),
    FENCE,
  ];
}

/** For a store that broke its expiry contract. A member's clock explains that only where a prediction was made from it. */
export function expiryRemedies({ lanes }: Group): string[] {
  const having = (type: string) =>
    lanes.filter(({ marks }) => marks.some((mark) => mark.type === type && mark.size !== undefined));
  const predicted = having('prediction').map(({ name }) => name);
  const others = having('violation').flatMap(({ name }) => (predicted.includes(name) ? [] : name));
  return [
    predicted.length > 0 &&
      `Compare the clock and the time zone of ${some(predicted)} with those of the server that sets the deadlines.`,
    others.length > 0 &&
      `No clock is known to explain the fault of ${some(others)}. Look there for replication lag, a cache, or an eviction policy.`,
  ].filter((remedy) => remedy !== false);
}
