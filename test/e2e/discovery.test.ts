import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { discoverMembers, discoverySchemaFor } from '../../src/systems/discovery/index.ts';
import { startDaemon } from '../rig/daemon.ts';
import { dnsmasq, startDns } from '../rig/dns.ts';
import { listen, scratchFolder } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const example = (name) =>
  parse(readFileSync(new URL('../../docs/examples/discovery.yml', import.meta.url), 'utf8')).elections.find(
    (election) => election.name === name,
  );

async function startMember(leader) {
  const member = { leader, authorizations: new Set() };
  const server = createServer((request, response) => {
    member.authorizations.add(request.headers.authorization);
    response.writeHead(request.url === '/leader' ? 200 : 404).end(JSON.stringify({ leader: member.leader }));
  });
  return Object.assign(member, { port: await listen(server) });
}

const claims = async (daemon) =>
  Object.fromEntries((await daemon.metrics()).all('skewwatch_is_leader').map((s) => [s.labels.member, s.value]));

/** A departed leader's tenure edges stay for a last scrape, as evidence. */
const leftOvers = ({ samples }, member) =>
  samples.filter(({ name, labels }) => Object.values(labels).join().includes(member) && !/_tenure_/.test(name));

describeWith([dnsmasq], 'member discovery', () => {
  let dns;
  beforeAll(async () => {
    dns = await startDns([]);
  });
  const source = (query, more = {}) =>
    discoverMembers(
      discoverySchemaFor(['http']).parse({ dns: { ...query, servers: [dns.address] }, scheme: 'http', ...more }),
    );

  test('takes A, AAAA or SRV records', async () => {
    await dns.serve([
      'host-record=db.test,10.0.0.1,fd00::1',
      'host-record=db.test,10.0.0.2',
      'host-record=db-0.db.test,10.0.0.1',
      'host-record=twin.db.test,10.0.0.1',
      'host-record=db-1.db.test,fd00::2',
      ...['twin', 'db-0', 'db-1'].map((target) => `srv-host=_db._tcp.test,${target}.db.test,8008`),
    ]);
    expect(await source({ name: 'db.test' }, { port: 80, path: '/x?y=1' }).list()).toEqual([
      { name: '10.0.0.1:80', url: 'http://10.0.0.1:80/x?y=1' },
      { name: '10.0.0.2:80', url: 'http://10.0.0.2:80/x?y=1' },
    ]);
    expect(await source({ name: 'db.test', type: 'AAAA' }, { port: 81 }).list()).toEqual([
      { name: '[fd00::1]:81', url: 'http://[fd00::1]:81' },
    ]);
    expect(await source({ name: '_db._tcp.test', type: 'SRV' }).list()).toEqual([
      { name: 'db-0.db.test:8008', holder: 'db-0', url: 'http://10.0.0.1:8008' },
      { name: 'db-1.db.test:8008', holder: 'db-1', url: 'http://[fd00::2]:8008' },
    ]);
  });

  test('takes more records than fit in a datagram', async () => {
    await dns.serve(Array.from({ length: 200 }, (_, index) => `host-record=many.test,10.0.0.${index + 1}`));
    expect(await source({ name: 'many.test' }, { port: 80 }).list()).toHaveLength(200);
  });

  test('lets the last member go, and then reports the empty name', async () => {
    await dns.serve(['host-record=db.test,10.0.0.1']);
    const members = source({ name: 'db.test' }, { port: 80 });
    expect(await members.list()).toHaveLength(1);
    await dns.serve([]);
    expect(await members.list()).toEqual([]);
    await expect(members.list()).rejects.toThrow('the name has no A record');
  });

  test('follows SRV records, and keeps its members while DNS hangs', async () => {
    const [a, b, c] = [await startMember(true), await startMember(false), await startMember(true)];
    const election = example('billing');
    const serve = (members) =>
      dns.serve([
        'local=/example.net/',
        ...Object.entries(members).flatMap(([name, { port }]) => [
          `host-record=${name}.test,127.0.0.1`,
          `srv-host=${election.discovery.dns.name},${name}.test,${port}`,
        ]),
      ]);
    await serve({ a, b });
    election.discovery.dns.servers = [dns.address];
    election.discovery.interval = '200ms';
    const daemon = await startDaemon({ elections: [election] });
    await expect.poll(() => claims(daemon)).toEqual({ [`a.test:${a.port}`]: 1, [`b.test:${b.port}`]: 0 });

    dns.signal('SIGSTOP');
    await expect.poll(() => daemon.value('skewwatch_probe_success', { probe: 'discovery' })).toBe(0);
    a.leader = false;
    await expect.poll(() => claims(daemon)).toEqual({ [`a.test:${a.port}`]: 0, [`b.test:${b.port}`]: 0 });

    await serve({ b, c });
    await expect.poll(() => claims(daemon)).toEqual({ [`b.test:${b.port}`]: 0, [`c.test:${c.port}`]: 1 });
    expect(leftOvers(await daemon.metrics(), 'a.test')).toEqual([]);
    expect(await daemon.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);

    b.leader = true;
    await expect.poll(() => daemon.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(1);
    await daemon.stop();
  });

  test("follows a file, takes a renamed leader for one, and keeps a listed member's token from the rest", async () => {
    const [listed, found] = [await startMember(false), await startMember(true)];
    const folder = scratchFolder();
    const write = (member) =>
      writeFileSync(
        join(folder, 'a.json'),
        JSON.stringify([{ targets: [`127.0.0.1:${found.port}`], labels: { job: 'reports', member, host: 'h' } }]),
      );
    write('before');
    const election = example('reports');
    election.discovery.file_sd.targets_file = join(folder, '*.json');
    election.discovery.interval = '200ms';
    const members = [{ name: 'listed', url: `http://127.0.0.1:${listed.port}/leader`, bearer_token: 'own' }];
    const daemon = await startDaemon({ elections: [{ ...election, members, bearer_token: 'shared' }] });
    await expect.poll(() => claims(daemon)).toEqual({ listed: 0, before: 1 });

    write('after');
    await expect.poll(() => claims(daemon)).toEqual({ listed: 0, after: 1 });
    const metrics = await daemon.metrics();
    expect(leftOvers(metrics, 'before')).toEqual([]);
    expect(metrics.value('skewwatch_member_info', { member: 'after', host: 'h' })).toBe(1);
    expect(metrics.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
    expect([[...listed.authorizations], [...found.authorizations]]).toEqual([['Bearer own'], ['Bearer shared']]);
  });
});
