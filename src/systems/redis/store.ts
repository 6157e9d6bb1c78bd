import { ProbeError } from '../../core/probe.ts';
import type { Holding } from '../../election/model.ts';
import { storeKind } from '../election-kind.ts';
import { text, url } from '../fields.ts';
import { holderIn } from '../lock-value.ts';
import { RedisConnection, SCHEMES } from './connection.ts';
import { malformed, textOf } from './replies.ts';
import type { RedisSession } from './session.ts';

const NO_EXPIRY = -1;
const FREE: Holding = { holders: [], missing: 'maybe_free' };

/** A string holds its holder's token. A reentrant lock is a hash with the token as its one field. */
async function tokenAt({ send }: RedisSession, key: string, type: string): Promise<string | undefined> {
  const reply = await send(type === 'hash' ? 'HKEYS' : 'GET', key);
  if (!Array.isArray(reply)) return reply === null ? undefined : textOf(reply);
  if (reply.length > 1)
    throw new ProbeError('malformed', 'the key is a hash of several fields, not a lock with one holder; check "key"');
  return reply.map(textOf)[0];
}

async function readLock(session: RedisSession, key: string): Promise<Holding> {
  const [role, type] = await Promise.all([session.send('ROLE'), session.send('TYPE', key).then(textOf)]);
  if (!Array.isArray(role)) throw malformed();
  if (role[0] !== 'master')
    throw new ProbeError('replica', "the server is no primary, so its lock may be out of date; give the primary's URL");
  if (type === 'none') return FREE;
  if (type !== 'string' && type !== 'hash')
    throw new ProbeError('malformed', 'the key is neither a string nor a hash, so it is no lock; check "key"');
  // The lock can change hands between two commands. The lifetime counts only if the same value stands on both sides.
  const [before, left, value] = await Promise.all([
    tokenAt(session, key, type),
    session.send('PTTL', key),
    tokenAt(session, key, type),
  ]);
  if (typeof left !== 'number') throw malformed();
  if (value === undefined) return FREE;
  if (before !== value) return holderIn(value);
  return { ...holderIn(value), ...(left === NO_EXPIRY ? { endless: true } : left >= 0 && { leaseLeft: left / 1000 }) };
}

/** One key that is set while the lock is held. */
export const redisStore = storeKind({
  fields: { url: url(SCHEMES), key: text },
  connect(store) {
    const connection = new RedisConnection(store, async () => undefined);
    return { holding: async () => readLock(await connection.session(), store.key), close: () => connection.close() };
  },
});
