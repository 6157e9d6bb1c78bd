import { beforeEach, expect, test, vi } from 'vitest';
import { resolveHost } from '../../src/systems/resolver.ts';

/** A host's files, what DNS has or else its error, and what only the system's other sources know. */
const host = vi.hoisted(() => ({ files: {}, records: {}, otherwise: '', elsewhere: {}, asked: [], busy: false }));

vi.mock('node:fs', () => ({
  statSync: (path) => ({ ino: 1, size: 1, ctimeMs: host.files[path] }),
  readFileSync(path) {
    if (host.busy) throw Object.assign(new Error(), { code: 'EMFILE' });
    return host.files[path];
  },
}));

vi.mock('node:dns/promises', () => {
  const fail = (code) => Promise.reject(Object.assign(new Error(code), { code }));
  const answer = async (name, ipv6) =>
    host.records[name]?.filter((address) => address.includes(':') === ipv6) ?? fail(host.otherwise);
  return {
    Resolver: class {
      resolve6 = (name) => answer(name, true);
      resolve4(name) {
        host.asked.push(name);
        return answer(name, false);
      }
    },
    lookup: async (name) => (host.elsewhere[name] ? [{ address: host.elsewhere[name] }] : fail('ENOTFOUND')),
  };
});

beforeEach(() => {
  const files = { '/etc/hosts': '', '/etc/resolv.conf': 'search shop.svc.test svc.test\noptions ndots:2\n' };
  Object.assign(host, { files, records: {}, otherwise: 'ENOTFOUND', elsewhere: {}, asked: [], busy: false });
});

const addressesOf = async (name) => (await resolveHost(name)).map(({ address }) => address);

test.each([
  ['db.shop', ['db.shop.shop.svc.test', 'db.shop.svc.test', 'db.shop']],
  ['db.example.test', ['db.example.test', 'db.example.test.shop.svc.test', 'db.example.test.svc.test']],
  ['DB.', ['db.']],
])('%s is sought in the search domains as ndots says', async (name, asked) => {
  await expect(addressesOf(name)).rejects.toMatchObject({ code: 'ENOTFOUND' });
  expect(host.asked).toEqual(asked);
});

test('a name may have both sorts of address, or only IPv6', async () => {
  host.records = { 'a.svc.test': ['2001:db8::1', '192.0.2.1'], 'b.svc.test': ['2001:db8::2'] };
  expect([await addressesOf('a'), await addressesOf('b')]).toEqual([['192.0.2.1', '2001:db8::1'], ['2001:db8::2']]);
});

test('the hosts file is read again when it changes, and after a read that failed', async () => {
  host.files['/etc/hosts'] = '192.0.2.1 DB # old\n';
  expect(await addressesOf('db')).toEqual(['192.0.2.1']);
  host.files['/etc/hosts'] = '192.0.2.2 db\n';
  host.busy = true;
  await addressesOf('db').catch(() => {});
  host.busy = false;
  expect(await addressesOf('db.')).toEqual(['192.0.2.2']);
});

test.each(['ENOTFOUND', 'ESERVFAIL', 'EREFUSED'])('after %s from DNS, the other sources are asked', async (code) => {
  Object.assign(host, { otherwise: code, elsewhere: { guest: '192.0.2.3' } });
  expect(await addressesOf('guest')).toEqual(['192.0.2.3']);
});

test('a name that DNS never answers is not passed to the system, whose threads all names share', async () => {
  Object.assign(host, { otherwise: 'ETIMEOUT', elsewhere: { db: '192.0.2.4' } });
  await expect(addressesOf('db')).rejects.toMatchObject({ code: 'EAI_AGAIN' });
});

test('an mDNS name does not wait for DNS', async () => {
  Object.assign(host, { otherwise: 'ETIMEOUT', elsewhere: { 'pi.local': '192.0.2.5' } });
  expect(await addressesOf('pi.local')).toEqual(['192.0.2.5']);
});
