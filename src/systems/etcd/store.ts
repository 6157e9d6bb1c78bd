import type { Holding } from '../../election/model.ts';
import { storeKind } from '../election-kind.ts';
import { text, url } from '../fields.ts';
import { fieldAt } from '../http/client.ts';
import { holderIn } from '../lock-value.ts';
import { EtcdClient, idAt } from './client.ts';

const base64 = (key: string) => Buffer.from(key).toString('base64');

/** Each candidate writes a key under `<name>/`, on a lease of its own. The oldest key leads. */
async function readElection(client: EtcdClient, name: string): Promise<Holding> {
  // "0" is the byte after "/", so the range is the prefix. The read is linearizable, so no member gives an old answer.
  const range = { key: base64(`${name}/`), range_end: base64(`${name}0`) };
  const reply = await client.call('kv/range', { ...range, sort_target: 'CREATE', sort_order: 'ASCEND', limit: 1 });
  const keys = fieldAt(reply, 'kvs');
  if (!Array.isArray(keys) || keys.length === 0) return { holders: [], missing: 'maybe_free' };
  const [oldest] = keys;
  const holder = holderIn(Buffer.from(String(fieldAt(oldest, 'value') ?? ''), 'base64').toString());
  const holding = { ...holder, term: Number(idAt(oldest, 'create_revision')) };
  const lease = fieldAt(oldest, 'lease');
  if (lease === undefined) return { ...holding, endless: true };
  const times = await client.call('lease/timetolive', { ID: lease });
  const [left, granted] = [Number(fieldAt(times, 'TTL') ?? 0), Number(fieldAt(times, 'grantedTTL'))];
  // etcd rounds down to whole seconds. Rounding up keeps a renewal from seeming later than it was.
  return left >= 0 && granted > 0 ? { ...holding, leaseLeft: Math.min(left + 1, granted) } : holding;
}

/** An election or a mutex of etcd's concurrency API, as `etcdctl elect` and `etcdctl lock` hold them. */
export const etcdStore = storeKind({
  fields: { url: url(['http', 'https']), election: text },
  connect(store) {
    const client = new EtcdClient(store);
    return { holding: () => readElection(client, store.election), close: () => client.close() };
  },
});
