import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Endpoint, MemberSource } from '../election-kind.ts';
import { period, section, type UrlFault } from '../fields.ts';
import { addressOf, type Finder, type Found, isHostname } from './address.ts';
import { dnsFinder, dnsSchema } from './dns.ts';
import { pathField, portField } from './fields.ts';
import { fileSdFinder, fileSdSchema } from './file-sd.ts';

export const discoverySchemaFor = (schemes: readonly string[], urlFault?: UrlFault) =>
  section({
    dns: dnsSchema.optional(),
    file_sd: fileSdSchema.optional(),
    // No default: a guess could send the members' credentials in the clear.
    scheme: z.enum(schemes, `expected one of: ${schemes.join(', ')}`),
    port: portField.optional(),
    path: pathField.optional(),
    interval: period.default(10),
  })
    .refine(({ dns, file_sd }) => !dns !== !file_sd, 'expected either "dns" or "file_sd"')
    .refine(({ dns, port }) => !dns || dns.type === 'SRV' || port !== undefined, {
      path: ['port'],
      error: 'missing; expected a port, since A and AAAA records give none',
    })
    .superRefine(({ scheme, path = '' }, context) => {
      const message = urlFault?.(`${scheme}://member${path}`);
      if (message) context.addIssue({ code: 'custom', path: ['path'], message });
    });

export type DiscoveryConfig = z.infer<ReturnType<typeof discoverySchemaFor>>;

function endpointOf({ hostname, port, name, ...known }: Found, config: DiscoveryConfig): Endpoint {
  const address = addressOf(hostname, config.port ?? port);
  const url = `${config.scheme}://${address}${config.path ?? ''}`;
  if (!isHostname(hostname) || !URL.canParse(url))
    throw new ProbeError('malformed', 'a discovered target is not host:port; check its source');
  return { ...known, name: name ?? address, url };
}

function distinct(endpoints: Endpoint[]): Endpoint[] {
  // One server listed twice would prove a split brain with itself. Sorted, the same name wins every time.
  const sorted = endpoints.sort((a, b) => a.name.localeCompare(b.name));
  const seen = new Set<string>();
  const members = sorted.filter(({ url }) => {
    const { href } = new URL(url.toLowerCase());
    return !seen.has(href) && seen.add(href);
  });
  if (new Set(members.map((member) => member.name)).size < members.length)
    throw new ProbeError('ambiguous', 'two discovered targets have one name; give each "member" label one target');
  return members;
}

export function discoverMembers(config: DiscoveryConfig): MemberSource {
  const { dns, file_sd } = config;
  const finder = (dns ? dnsFinder(dns) : file_sd && fileSdFinder(file_sd)) as Finder;
  return {
    list: async () => distinct((await finder.find()).map((found) => endpointOf(found, config))),
    close: () => finder.close(),
  };
}
