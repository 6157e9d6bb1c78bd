import type { LookupAddress } from 'node:dns';
import { Resolver, lookup as systemLookup } from 'node:dns/promises';
import { readFileSync, statSync } from 'node:fs';
import { isIP, type LookupFunction } from 'node:net';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

// Node's own lookup calls getaddrinfo, which cannot be cancelled and runs on two threads that all names share. Two
// names that DNS never answers would block every other. So, like Go, we read /etc/hosts and ask DNS ourselves.

/** Once IPv4 has answered, IPv6 gets this long: some name servers never answer for it. */
const IPV6_PATIENCE_MS = 50;
/** The system asks DNS again, so after an error that took longer than this it would hold one of those threads. */
const PROMPT_ERROR_MS = 1000;
/** `localhost`, and the names that are left to mDNS. A longer name under `.local`, as in Kubernetes, is DNS's. */
const SYSTEM_NAME = /(^|\.)localhost\.?$|^[^.]+\.local\.?$/;

/** A file's meaning, read again whenever the file changes. A missing file is an empty one. */
function watched<T>(path: string, parse: (lines: string[][]) => T): () => T {
  let known: { stamp: string; value: T } | undefined;
  return () => {
    let [stamp, text] = ['', ''];
    try {
      const { ino, size, ctimeMs } = statSync(path);
      const latest = `${ino} ${size} ${ctimeMs}`;
      if (latest !== known?.stamp) text = readFileSync(path, 'utf8');
      // Only now, so that a read that failed is tried again.
      stamp = latest;
    } catch {}
    if (stamp !== known?.stamp) {
      const lines = text.toLowerCase().split('\n');
      known = { stamp, value: parse(lines.map((line) => line.split('#', 1)[0]?.match(/\S+/g) ?? [])) };
    }
    return known.value;
  };
}

const hostsFile = watched('/etc/hosts', (lines) => {
  const addresses = new Map<string, Set<string>>();
  for (const [address = '', ...names] of lines)
    if (isIP(address)) for (const name of names) addresses.getOrInsertComputed(name, () => new Set()).add(address);
  return addresses;
});

/** As resolv.conf(5) has it. The resolver finds the name servers in the same file. */
const dnsSettings = watched('/etc/resolv.conf', (lines) => {
  const search = process.env.LOCALDOMAIN?.match(/\S+/g) ??
    lines.findLast(([key]) => key === 'search' || key === 'domain')?.slice(1) ?? [hostname().replace(/^[^.]*/, '')];
  const options = [
    ...lines.filter(([key]) => key === 'options').flat(),
    ...(process.env.RES_OPTIONS?.split(' ') ?? []),
  ];
  return {
    domains: search.map((domain) => domain.replace(/^\.|\.$/g, '')).filter(Boolean),
    ndots: Number(options.findLast((option) => /^ndots:\d+$/.test(option))?.slice('ndots:'.length) ?? 1),
    resolver: new Resolver({ timeout: 1000, tries: 4, maxTimeout: 2000 }),
  };
});

/** The full names for which a name may stand, in the order in which to try them. */
function fullNames(name: string, { domains, ndots }: { domains: string[]; ndots: number }): string[] {
  if (name.endsWith('.')) return [name];
  const searched = domains.map((domain) => `${name}.${domain}`);
  return name.split('.').length > ndots ? [name, ...searched] : [...searched, name];
}

const tryAgain = () => Object.assign(new Error('DNS gave no answer'), { code: 'EAI_AGAIN' });
/** There is no such record, or no name server at all. Any other error leaves open whether the name exists. */
const NOT_IN_DNS = ['ENOTFOUND', 'ENODATA', 'EBADNAME', 'ECONNREFUSED'];

/** Gives no address if DNS does not have the name, or fails it at once, as systemd-resolved does a name with no dot. */
async function askDns(name: string): Promise<string[]> {
  const settings = dnsSettings();
  const began = performance.now();
  let unsure = false;
  for (const fullName of fullNames(name, settings)) {
    const ipv6 = settings.resolver.resolve6(fullName).catch(() => []);
    const ipv4 = await settings.resolver.resolve4(fullName).catch(({ code }) => {
      // A later search domain could give another server of the same short name.
      if (code === 'ETIMEOUT') throw tryAgain();
      unsure ||= !NOT_IN_DNS.includes(code);
      return [];
    });
    const found = [...ipv4, ...(await (ipv4.length > 0 ? Promise.race([ipv6, sleep(IPV6_PATIENCE_MS, [])]) : ipv6))];
    if (found.length > 0) return found;
  }
  if (unsure && performance.now() - began > PROMPT_ERROR_MS) throw tryAgain();
  return [];
}

async function find(name: string): Promise<string[]> {
  if (process.platform === 'linux') {
    const listed = hostsFile().get(name.replace(/\.$/, ''));
    if (listed) return [...listed];
    const found = SYSTEM_NAME.test(name) ? [] : await askDns(name);
    if (found.length > 0) return found;
  }
  // The system may know the name from elsewhere, such as mDNS or LDAP.
  return (await systemLookup(name, { all: true })).map(({ address }) => address);
}

const inFlight = new Map<string, Promise<LookupAddress[]>>();

/** A host's addresses, IPv4 first. However many probes ask for a name, one lookup of it is in flight. */
export async function resolveHost(host: string): Promise<LookupAddress[]> {
  const withFamily = (address: string) => ({ address, family: isIP(address) });
  if (isIP(host)) return [withFamily(host)];
  return inFlight.getOrInsertComputed(host.toLowerCase(), (name) =>
    find(name)
      .then((found) => found.map(withFamily).sort((a, b) => a.family - b.family))
      .finally(() => inFlight.delete(name)),
  );
}

/** Every socket that is opened to a name takes this as its `lookup` option. */
export const lookup: LookupFunction = (host, { all }, done) => {
  resolveHost(host).then(
    (found) => (all ? done(null, found) : done(null, found[0]?.address ?? '', found[0]?.family)),
    (error) => done(error, ''),
  );
};
