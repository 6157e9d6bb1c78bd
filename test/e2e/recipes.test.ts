import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { readClaimReply } from '../../src/systems/http/claim-reply.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { cache, conda } from '../rig/packages.ts';
import { freePort, scratchFile, scratchFolder, start } from '../rig/processes.ts';
import { recipe } from '../rig/recipes.ts';
import { describeWith } from '../rig/suite.ts';

const [nomad, go, python, java] = ['nomad', 'go-nocgo', 'python', 'openjdk=17'].map((name) => conda(name));

const leaders = async (daemon) =>
  (await daemon.metrics()).all('skewwatch_is_leader').flatMap(({ labels, value }) => (value ? [labels.member] : []));
const proven = (daemon) => daemon.value('skewwatch_overlaps_total', { certainty: 'proven' });

describeWith([nomad], 'the recipe for Nomad', () => {
  test('follows a failover from a paused leader, and pages nobody', async () => {
    const servers = [];
    for (const name of ['nomad-1', 'nomad-2', 'nomad-3']) {
      const ports = { http: await freePort(), rpc: await freePort(), serf: await freePort() };
      const retry_join = servers.map((server) => `127.0.0.1:${server.ports.serf}`);
      const config = {
        name,
        ports,
        data_dir: scratchFolder(),
        bind_addr: '127.0.0.1',
        advertise: { http: '127.0.0.1', rpc: '127.0.0.1', serf: '127.0.0.1' },
        disable_update_check: true,
        consul: { auto_advertise: false, server_auto_join: false, client_auto_join: false },
        server: { enabled: true, bootstrap_expect: 3, server_join: { retry_join, retry_interval: '1s' } },
      };
      const file = scratchFile('nomad.json', JSON.stringify(config));
      servers.push({ name, ports, ...start(nomad.bin('nomad'), ['agent', `-config=${file}`]) });
    }
    const ports = servers.map((server) => server.ports.http);
    const daemon = await startDaemon({ elections: [recipe('nomad', ports)] });
    const [first] = await servers[0].until(() => leaders(daemon).then((names) => names.length === 1 && names));
    const termOf = (member) => daemon.value('skewwatch_member_term', { member });
    const firstTerm = await termOf(first);

    const paused = servers.find(({ name }) => name === first);
    paused.signal('SIGSTOP');
    const [second] = await daemon.until(() =>
      leaders(daemon).then((names) => names[0] && !names.includes(first) && names),
    );
    expect(await termOf(second)).toBeGreaterThan(firstTerm);
    paused.signal('SIGCONT');
    await expect.poll(() => daemon.value('skewwatch_is_leader', { member: first })).toBe(0);
    await expect.poll(async () => (await skewwatch(['check', daemon.url])).code).toBe(0);
    expect(await proven(daemon)).toBe(0);
  });
});

describeWith([go, python, java], 'the claim reply in other languages', () => {
  const example = (name) => fileURLToPath(new URL(`../../docs/examples/${name}`, import.meta.url));

  async function startMember(name, program, args) {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}/`;
    const env = { PORT: port, CGO_ENABLED: '0', GOTOOLCHAIN: 'local', GOCACHE: `${cache}/go-build` };
    const member = start(program, args, { env });
    const claim = async () => readClaimReply(await (await fetch(url)).json());
    await member.until(claim, 240_000);
    async function leadFor(seconds, isDone) {
      member.child.stdin.write(`${seconds}\n`);
      await member.until(async () => isDone(await claim()));
    }
    return { config: { name, url }, claim, leadFor };
  }

  test('hands over cleanly, ends at its deadline, and shows a true overlap', async () => {
    const members = await Promise.all([
      startMember('go', go.bin('go'), ['run', example('claim.go')]),
      startMember('python', python.bin('python3'), [example('claim.py')]),
      startMember('java', java.bin('java'), [example('Claim.java')]),
    ]);
    const daemon = await startDaemon({
      elections: [{ name: 'e', kind: 'http', members: members.map(({ config }) => config) }],
    });
    for (const { config, claim, leadFor } of members) {
      await leadFor(3600, ({ leader }) => leader);
      await expect.poll(() => leaders(daemon)).toEqual([config.name]);
      await leadFor(0, ({ leader }) => !leader);
      await leadFor(0.2, ({ leader, edges }) => !leader && edges.tenures.length === 2);
      const { edges, identity, clock } = await claim();
      expect(edges.tenures[1].startAge - edges.tenures[1].endAge).toBeLessThan(0.201);
      expect(identity).toHaveLength(36);
      expect(Math.abs(clock.wall - Date.now() / 1000)).toBeLessThan(60);
    }
    expect(await proven(daemon)).toBe(0);
    for (const { leadFor } of members) await leadFor(3600, ({ leader }) => leader);
    // One overlap for each pair.
    await expect.poll(() => proven(daemon)).toBe(3);
  });
});
