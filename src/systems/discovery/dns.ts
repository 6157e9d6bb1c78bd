import { Resolver } from 'node:dns/promises';
import { isIP } from 'node:net';
import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import { section, text } from '../fields.ts';
import { addressOf, type Finder, type Found, isHostname, splitAddress } from './address.ts';

const isDnsServer = (server: string) => isIP(splitAddress(server)?.hostname ?? server) !== 0;

const SERVER = 'expected an IP address, with or without a port';

export const dnsSchema = section({
  name: text.refine(isHostname, 'expected a full DNS name'),
  // One type only: a server's A and AAAA records would make two members of it.
  type: z.enum(['A', 'AAAA', 'SRV']).default('A'),
  servers: z.array(text.refine(isDnsServer, SERVER)).min(1).optional(),
});

const codeOf = (error: unknown) => String((error as NodeJS.ErrnoException).code);

/** That there is no such record is an answer. Any other error is a failure to get one. */
function noneIfAbsent(error: unknown): never[] {
  if (['ENOTFOUND', 'ENODATA'].includes(codeOf(error))) return [];
  throw new ProbeError('dns', `the DNS query failed (${codeOf(error)}); check the DNS servers`);
}

export function dnsFinder({ name, type, servers }: z.infer<typeof dnsSchema>): Finder {
  const resolver = new Resolver({ tries: 1 });
  if (servers) resolver.setServers(servers);
  const addresses = (hostname: string, family: 'A' | 'AAAA') =>
    (family === 'A' ? resolver.resolve4(hostname) : resolver.resolve6(hostname)).catch(noneIfAbsent);

  /** A name that only the configured servers know could not be connected to, so its address stands in. */
  async function reachable(target: string): Promise<string> {
    if (!servers) return target;
    const [address] = (await addresses(target, 'A')).sort();
    return address ?? (await addresses(target, 'AAAA')).sort()[0] ?? target;
  }

  async function services(): Promise<Found[]> {
    // A target of "." comes as an empty name, and says that there is no such service.
    const records = (await resolver.resolveSrv(name).catch(noneIfAbsent)).filter((record) => record.name !== '');
    return Promise.all(
      records.map(async ({ name: target, port }) => ({
        name: addressOf(target.toLowerCase(), port),
        holder: target.toLowerCase().split('.')[0],
        hostname: await reachable(target.toLowerCase()),
        port,
      })),
    );
  }

  let hadMembers = false;
  return {
    async find() {
      const found = type === 'SRV' ? await services() : (await addresses(name, type)).map((hostname) => ({ hostname }));
      // The last member may leave like any other. A name that stays empty is more likely a mistake.
      if (found.length === 0 && !hadMembers)
        throw new ProbeError('dns', `the name has no ${type} record; check discovery.dns, and give the full name`);
      hadMembers = found.length > 0;
      return found;
    },
    close: () => resolver.cancel(),
  };
}
