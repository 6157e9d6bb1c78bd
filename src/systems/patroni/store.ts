import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import { storeKind } from '../election-kind.ts';
import { url } from '../fields.ts';
import { HttpClient } from '../http/client.ts';

const cluster = z.object({ members: z.array(z.object({ name: z.string().max(512), role: z.string() })) });

/** The holder of the leader lock, as the Patroni that is asked reads it from etcd, Consul or the like. */
export const patroniStore = storeKind({
  fields: { url: url(['http', 'https']) },
  // On etcd v3 and Kubernetes it answers from a cache, which a watch keeps up to date.
  lag: 2,
  connect(store) {
    const client = new HttpClient(store);
    return {
      async holding() {
        const { data } = cluster.safeParse(await client.json({ path: '/cluster' }));
        if (!data) throw new ProbeError('malformed', "the reply is not Patroni's; give the URL of a REST API");
        return { holders: data.members.filter(({ role }) => role.endsWith('leader')).map(({ name }) => name) };
      },
      close: () => client.close(),
    };
  },
});
