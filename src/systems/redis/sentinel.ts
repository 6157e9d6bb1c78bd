import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Duration } from '../../core/time.ts';
import { addressOf, splitAddress } from '../discovery/address.ts';
import type { MemberSource, StoreSource } from '../election-kind.ts';
import { accessFields, section, text, url } from '../fields.ts';
import { RedisConnection, SCHEMES } from './connection.ts';
import { type Fields, malformed, numberIn, pairFields } from './replies.ts';
import type { RedisSession } from './session.ts';

/** Sentinels have a login of their own: the members' is never sent to them. */
export const sentinelField = section({
  master_name: text,
  urls: z.array(url(SCHEMES)).min(1, 'expected at least one Sentinel'),
  ...accessFields,
}).optional();

type SentinelConfig = NonNullable<z.infer<typeof sentinelField>>;

/** How long the others are waited for once one Sentinel has answered. */
const STRAGGLER_WAIT: Duration = 0.5;

function instanceAddress({ ip = '', port }: Fields): string {
  const address = addressOf(ip, Number(port));
  if (!splitAddress(address)) throw malformed();
  return address;
}

/** Every Sentinel is asked, since each has its own view. It fails only if none answers. */
function sentinels({ urls, ...access }: SentinelConfig) {
  const connections = urls.map((url) => new RedisConnection({ ...access, url }, async () => undefined));
  return {
    async ask<T>(question: (session: RedisSession) => Promise<T>): Promise<T[]> {
      const answers = new Map<unknown, T>();
      const waiting = new Set(connections);
      const asked = connections.map(async (connection) => {
        answers.set(
          connection,
          await connection
            .session()
            .then(question)
            .finally(() => waiting.delete(connection)),
        );
      });
      await Promise.any(asked).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
      await Promise.race([Promise.allSettled(asked), sleep(STRAGGLER_WAIT * 1000, undefined, { ref: false })]);
      for (const connection of waiting) connection.close();
      return [...answers.values()];
    },
    close() {
      for (const connection of connections) connection.close();
    },
  };
}

const distinct = (addresses: string[]) => [...new Set(addresses)].sort();

export function sentinelStore(config: SentinelConfig): StoreSource {
  const { ask, close } = sentinels(config);
  return {
    close,
    async holding() {
      const views = await ask(async ({ send }) => {
        const epoch = numberIn(pairFields(await send('SENTINEL', 'MASTER', config.master_name))['config-epoch']);
        // SENTINEL MASTER names the old master until a failover's last step. Clients are told this address.
        const address = await send('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', config.master_name);
        if (!Array.isArray(address) || epoch === undefined) throw malformed();
        return { epoch, holder: instanceAddress({ ip: String(address[0]), port: String(address[1]) }) };
      });
      return {
        holders: distinct(views.map(({ holder }) => holder)),
        term: Math.max(...views.map(({ epoch }) => epoch)),
      };
    },
  };
}

/** The master and its replicas. Those marked down stay listed: a deposed master that still runs is one of them. */
export function sentinelMembers(config: SentinelConfig): MemberSource {
  const { ask, close } = sentinels(config);
  const scheme = config.urls.some((url) => new URL(url).protocol === 'rediss:') ? 'rediss' : 'redis';
  return {
    close,
    async list() {
      const views = await ask(async ({ send }) => {
        const master = await send('SENTINEL', 'MASTER', config.master_name);
        const replicas = await send('SENTINEL', 'REPLICAS', config.master_name);
        return [master].concat(replicas).map(pairFields).map(instanceAddress);
      });
      return distinct(views.flat()).map((address) => ({ name: address, url: `${scheme}://${address}` }));
    },
  };
}
