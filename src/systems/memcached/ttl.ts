import { text } from '../fields.ts';
import { ttlKind } from '../ttl-kind.ts';
import { MemcachedClient, readStats, setCommand } from './client.ts';

/** Its clock is rounded down to a second, and is then left standing until a timer fires a second later. */
const CLOCK_GRAIN = 2.1;

export const memcachedTtl = ttlKind({
  fields: {},
  canaryFields: {
    prefix: text
      .regex(/^[!-~]{1,180}$/, 'expected at most 180 printable ASCII characters, with no space')
      .default('skewwatch:'),
  },
  schemes: ['memcached', 'memcacheds'],
  clockRemedy: "mend its host's clock, then restart it",
  deadlineClock: 'client',
  grain: 1,
  slack: () => ({ early: 2, late: 2 }),
  resolution: 0.05,
  canaryTtl: { default: 10, min: 4 },
  // A relative lifetime hides a wrong clock, and an absolute one shows it.
  variants: ['relative', 'absolute'],
  evicts: true,
  connect(member) {
    const client = new MemcachedClient(member);
    const stats = async () => readStats(await client.ask('stats'));
    return {
      get identity() {
        return client.identity;
      },
      state: async () => ({ writer: true, group: member.name, evictions: (await stats()).evictions }),
      clock: async () => ({ wall: (await stats()).time, grain: CLOCK_GRAIN }),
      async write({ key, lifetime, variant, wall }) {
        const handle = `${member.canary?.prefix}${key}`;
        const from = variant === 'absolute' ? wall : 0;
        const expiry = Math.ceil(from + lifetime);
        await client.ask(setCommand(handle, expiry, '1'));
        return { handle, lifetime: expiry - from };
      },
      read: async (handle) => ((await client.ask(`get ${handle}`)).startsWith('VALUE') ? 'served' : 'missing'),
      remove: async (handle) => void (await client.ask(`delete ${handle}`)),
      close: () => client.close(),
    };
  },
});
