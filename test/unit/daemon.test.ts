import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { afterEach, describe, expect, test } from 'vitest';
import { limits } from '../../src/core/limits.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { startMember } from '../rig/members.ts';
import { freePort, listen, scratchFile, stopAll, until } from '../rig/processes.ts';

afterEach(stopAll);

const election = (members, more = {}) => ({
  name: 'e',
  kind: 'http',
  interval: '50ms',
  members: members.map((m) => m.config),
  ...more,
});
const claimOf = (daemon, member, name = 'e') => daemon.value('skewwatch_is_leader', { election: name, member });
const serve = async (handler) => `http://127.0.0.1:${await listen(createServer(handler))}`;

test('the daemon serves its health and its own metrics, and exits with 0 on SIGTERM', async () => {
  const hung = await serve(() => {});
  const daemon = await startDaemon({
    host: 'h',
    elections: [{ name: 'e', kind: 'http', timeout: '1h', members: [{ name: 'a', url: hung }] }],
  });
  for (const path of ['/-/healthy', '/-/ready']) expect((await fetch(daemon.url + path)).status).toBe(200);
  const metrics = await daemon.metrics();
  expect(metrics.all('skewwatch_build_info')[0].labels.version).toMatch(/^\d+\.\d+\.\d+/);
  expect(metrics.value('process_resident_memory_bytes')).toBeGreaterThan(1e7);
  expect(metrics.value('skewwatch_member_info', { member: 'a', host: 'h' })).toBe(1);
  expect(await daemon.stop('SIGTERM')).toBe(0);
});

test('a mistake in the config, a flag or the address exits with 2 and no stack', async () => {
  const bad = scratchFile('c.yml', 'hots: x');
  const good = scratchFile('c.yml', 'clock: { daemon: none }');
  const taken = await listen(createTcpServer());
  for (const [args, message] of [
    [[`--config.file=${bad}`], /c\.yml:1: hots: unknown key; did you mean "host"\?\n$/],
    [['--config.file=/no/such.yml', '--config.check'], /such\.yml: cannot be read \(ENOENT\)\n$/],
    [[`--config.file=${good}`, '--web.listen-address=19123'], /expected host:port/],
    [
      [`--config.file=${good}`, `--storage.path=${good}.d`, `--web.listen-address=127.0.0.1:${taken}`],
      /EADDRINUSE\); choose another.*\n$/,
    ],
  ]) {
    expect(await skewwatch(args)).toMatchObject({ code: 2, output: expect.stringMatching(message) });
  }
  expect(await skewwatch([`--config.file=${good}`, '--config.check'])).toMatchObject({ code: 0 });
});

test('an existing endpoint works unchanged, by its status or by a field', async () => {
  const url = await serve((request, response) => {
    const [, status, role] = request.url.split('/');
    response.writeHead(Number(status)).end(JSON.stringify({ node: { role, epoch: '9' } }));
  });
  const members = (...paths) => paths.map((path, i) => ({ name: 'abc'[i], url: url + path }));
  const daemon = await startDaemon({
    elections: [
      {
        name: 's',
        kind: 'http',
        match: { leader_status: [200], follower_status: [503] },
        members: members('/200', '/503', '/500'),
      },
      {
        name: 'f',
        kind: 'http',
        match: { field: 'node.role', equals: 'primary', term_field: 'node.epoch' },
        members: members('/200/primary', '/200/replica', '/200'),
      },
    ],
  });
  await expect
    .poll(async () => (await daemon.metrics()).all('skewwatch_probe_success', { probe: 'claim' }).length)
    .toBe(6);
  for (const name of ['s', 'f']) {
    expect(await Promise.all(['a', 'b', 'c'].map((member) => claimOf(daemon, member, name)))).toEqual([
      1,
      0,
      undefined,
    ]);
  }
  expect(await daemon.value('skewwatch_member_term', { election: 'f', member: 'a' })).toBe(9);
});

test('a bad reply makes that one member unknown, with a reason and one log line', async () => {
  const good = await startMember('good', true);
  const replies = {
    timeout: () => {},
    reset: (_, response) => response.destroy(),
    unauthorized: (_, response) => response.writeHead(401).end(),
    status: (_, response) => response.writeHead(307, { location: good.config.url }).end(),
    malformed: (_, response) => response.end('<html>'),
    too_large: (_, response) => response.end(' '.repeat(limits.replyBytes + 1)),
  };
  const bad = await Promise.all(
    Object.entries(replies).map(async ([name, reply]) => ({ config: { name, url: await serve(reply) } })),
  );
  bad.push({ config: { name: 'refused', url: `http://127.0.0.1:${await freePort()}` } });
  const daemon = await startDaemon({ elections: [election([good, ...bad], { timeout: '2s' })] });

  for (const {
    config: { name },
  } of bad) {
    const labels = { target: `e/${name}`, reason: name };
    await expect
      .poll(() => daemon.value('skewwatch_probe_failures_total', labels), { message: name })
      .toBeGreaterThan(1);
    expect(await claimOf(daemon, name)).toBeUndefined();
    expect(await daemon.value('skewwatch_member_up', { member: name })).toBe(0);
    expect(daemon.output().split(`target=e/${name} reason=${name}`)).toHaveLength(2);
  }
  await expect.poll(() => claimOf(daemon, 'good')).toBe(1);
});

test('an overlap just before a restart is still exported after it', async () => {
  const members = [await startMember('a', true), await startMember('b', true)];
  const first = await startDaemon({ elections: [election(members)] });
  await expect.poll(() => first.value('skewwatch_overlap_seconds')).toBeGreaterThan(0.2);
  members[0].reply = { leader: false };
  await expect.poll(() => claimOf(first, 'a')).toBe(0);
  await first.stop('SIGTERM');

  const second = await startDaemon({ elections: [election(members)] }, { storage: first.storage });
  await expect.poll(() => second.value('skewwatch_overlap_seconds')).toBeGreaterThan(0.2);
  expect(await second.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
});

test('a stalled daemon does not join the yeses either side of its stall', async () => {
  const a = await startMember('a', true);
  const daemon = await startDaemon({ elections: [election([a], { max_gap: '1s' })] });
  await expect.poll(() => claimOf(daemon, 'a')).toBe(1);
  daemon.signal('SIGSTOP');
  const stoppedAt = performance.now();
  await until(() => performance.now() - stoppedAt > 1200);
  daemon.signal('SIGCONT');
  await expect.poll(() => daemon.value('skewwatch_tenure_splits_total')).toBeGreaterThan(0);
  expect(await daemon.value('skewwatch_tenures_total')).toBe(1);
});

describe('SIGHUP', () => {
  test('adds and removes members, and an unchanged one keeps its tenure', async () => {
    const [a, b, c] = [await startMember('a', true), await startMember('b'), await startMember('c')];
    a.reply.term = 1;
    const daemon = await startDaemon({ elections: [election([a, b]), election([b], { name: 'old' })] });
    const start = () => daemon.value('skewwatch_member_leading_seconds', { member: 'a' });
    await expect.poll(start).toBeGreaterThan(1);
    const before = await start();

    daemon.reload({ elections: [election([a, c])] });
    await expect.poll(() => claimOf(daemon, 'c')).toBe(0);
    expect(await start()).toBeGreaterThanOrEqual(before);
    expect((await daemon.metrics()).text).not.toMatch(/member="b"|e\/b|election="old"/);
  });

  test("that changes an election's own keys keeps its evidence", async () => {
    const members = [await startMember('a', true), await startMember('b', true)];
    const daemon = await startDaemon({ elections: [election(members)] });
    await until(() => daemon.value('skewwatch_overlap_seconds'));
    members[0].reply = { leader: false };
    await expect.poll(() => claimOf(daemon, 'a')).toBe(0);
    daemon.reload({ elections: [election(members, { expected_members: 3 })] });
    await expect.poll(() => daemon.value('skewwatch_election_expected_members')).toBe(3);
    expect(await daemon.value('skewwatch_overlap_age_seconds')).toBeDefined();
  });

  test('with a bad file leaves the old config running, and says so until it is mended', async () => {
    const a = await startMember('a');
    const daemon = await startDaemon({ elections: [election([a])] });
    daemon.reload('elections: 5');
    await expect.poll(() => daemon.value('skewwatch_config_last_reload_successful')).toBe(0);
    await expect.poll(daemon.output).toMatch(/skewwatch\.yml:1: elections: expected a list/);
    a.reply = { leader: true };
    await expect.poll(() => claimOf(daemon, 'a')).toBe(1);
    daemon.reload({ elections: [election([a])] });
    await expect.poll(() => daemon.value('skewwatch_config_last_reload_successful')).toBe(1);
  });
});
