import { createServer } from 'node:http';
import { afterAll, describe, expect, test } from 'vitest';
import { createClaim } from '../../src/lib/claim.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { listen, stopAll, until } from '../rig/processes.ts';

afterAll(stopAll);

const now = () => performance.now() / 1000;
const proven = (daemon) => daemon.value('skewwatch_overlaps_total', { certainty: 'proven' });
const watch = (election) => startDaemon({ elections: [{ name: 'e', kind: 'http', interval: '50ms', ...election }] });

async function serve(name, handler) {
  const member = { asked: 0, config: { name, url: '' } };
  const server = createServer((request, response) => {
    member.asked++;
    handler(request, response);
  });
  member.config.url = `http://127.0.0.1:${await listen(server)}/`;
  return member;
}

async function askedAgain(members, times) {
  const before = members.map(({ asked }) => asked);
  await until(() => members.every(({ asked }, index) => asked >= before[index] + times));
}

/** A proxy that keeps each reply for `life` seconds, and ignores Cache-Control. */
async function cacheInFront(origin, life, { sendsAge }) {
  let kept;
  const proxy = await serve(origin.config.name, async (_, response) => {
    try {
      if (!kept || now() - kept.at > life) kept = { at: now(), body: await (await fetch(origin.config.url)).text() };
    } catch {
      // The origin was stopped in mid-request.
      return response.destroy();
    }
    response.writeHead(200, sendsAge ? { age: Math.floor(now() - kept.at) } : {}).end(kept.body);
  });
  return proxy;
}

describe.concurrent('replies', () => {
  test.for([
    ['an Age header', { sendsAge: true }, (claim) => JSON.stringify({ leader: claim.isLeader() })],
    ['an Age header on metrics', { sendsAge: true }, (claim) => `leader ${Number(claim.isLeader())}\n`, 'leader'],
    ['an uptime that stands still', { sendsAge: false }, (claim) => JSON.stringify(claim.reply())],
    [
      'an uptime with no tenures',
      { sendsAge: false },
      (claim) => JSON.stringify({ ...claim.reply(), tenures: undefined }),
    ],
  ])('from a cache that shows by %s prove only a true overlap', async ([, cache, body, metric], { expect }) => {
    const claims = [await createClaim(), await createClaim()];
    const origins = await Promise.all(
      claims.map((claim, index) => serve(`m${index}`, (_, response) => response.end(body(claim)))),
    );
    // One cache is slow and the other quick, so the old yes is served well after the new one.
    const proxies = [await cacheInFront(origins[0], 0.9, cache), await cacheInFront(origins[1], 0.1, cache)];
    const daemon = await watch({
      members: proxies.map(({ config }) => config),
      ...(metric && { kind: 'metric', metric }),
    });
    for (let handover = 0; handover < 3; handover++) {
      claims[1].follow();
      claims[0].lead();
      await askedAgain([origins[0]], 1);
      claims[0].follow();
      claims[1].lead();
      await askedAgain([origins[0]], 1);
    }
    const metrics = await daemon.metrics();
    expect(metrics.value('skewwatch_tenures_total', { member: 'm0' })).toBeGreaterThan(1);
    expect(metrics.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
    expect(metrics.all('skewwatch_member_clock_last_step_seconds')).toEqual([]);

    claims[0].lead();
    await expect.poll(() => proven(daemon)).toBe(1);
  });

  test.for([
    ['its id', (claim) => ({ leader: true, id: claim.reply().id }), (url) => `${url}other`],
    ['its address', () => ({ leader: true }), (url) => url.replace('127.0.0.1', 'localhost')],
  ])('of one process under two names are known by %s', async ([, reply, secondUrl], { expect }) => {
    const claim = await createClaim();
    const member = await serve('a', (_, response) => response.end(JSON.stringify(reply(claim))));
    const daemon = await watch({ members: [member.config, { name: 'b', url: secondUrl(member.config.url) }] });
    await askedAgain([member], 40);
    expect((await daemon.metrics()).all('skewwatch_member_alias')).toHaveLength(1);
    expect(await proven(daemon)).toBe(0);
  });

  test("with an id that is not random are still two processes' replies", async ({ expect }) => {
    const reply = (_, response) => response.end('{"leader": true, "id": "billing"}');
    const daemon = await watch({ members: [(await serve('a', reply)).config, (await serve('b', reply)).config] });
    await expect.poll(() => proven(daemon)).toBe(1);
    expect((await skewwatch(['check', daemon.url])).output).toMatch(/could\s+be\s+one\s+under\s+two\s+addresses/);
  });

  test('give a clock by their Date header, and never a step', async ({ expect }) => {
    const offsets = { a: 0, b: 300 };
    const dated = (name) =>
      serve(name, (_, response) => {
        response.setHeader('date', new Date(Date.now() + offsets[name] * 1000).toUTCString());
        response.end(JSON.stringify({ leader: name === 'a' }));
      });
    const daemon = await watch({
      lease_margin: '1m',
      members: await Promise.all(['a', 'b'].map(async (host) => ({ ...(await dated(host)).config, host }))),
    });
    const skew = () => daemon.value('skewwatch_election_clock_skew_seconds');
    await expect.poll(skew).toBeGreaterThan(295);
    const checked = await skewwatch(['check', `--config.file=${daemon.configFile}`]);
    expect(checked.output).toMatch(/clocks are at least/);
    offsets.b = 0;
    await expect.poll(skew).toBe(0);
    expect((await daemon.metrics()).all('skewwatch_member_clock_last_step_seconds')).toEqual([]);
  });
});

test('a fenced leader of an older term pages only once it has outlasted resigns_within', async () => {
  const members = await Promise.all(
    [1, 2].map((term) => serve(`m${term}`, (_, response) => response.end(JSON.stringify({ leader: true, term })))),
  );
  const election = { fenced: true, members: members.map(({ config }) => config) };
  const [patient, strict] = await Promise.all([watch(election), watch({ ...election, resigns_within: '1s' })]);
  await expect.poll(() => proven(strict)).toBe(1);
  await askedAgain(members, 40);
  expect(await proven(patient)).toBe(0);
});

describe('a role gauge', () => {
  async function watchRoles(metric, roles) {
    const members = await Promise.all(
      roles.map((role, index) => serve(`m${index}`, (_, response) => response.end(`role ${role}\n`))),
    );
    const daemon = await watch({ kind: 'metric', metric, members: members.map(({ config }) => config) });
    await askedAgain(members, 12);
    return daemon;
  }

  test('with a comparison pages for 2, 2, 1 and not for 2, 1, 1', async () => {
    const [healthy, split] = await Promise.all([
      watchRoles('role == 2', [2, 1, 1]),
      watchRoles('role == 2', [2, 2, 1]),
    ]);
    await expect.poll(() => proven(split)).toBe(1);
    expect(await proven(healthy)).toBe(0);
  });

  test('with none is a config fault for every member, and never a page', async () => {
    const daemon = await watchRoles('role', [1, 1, 2]);
    const metrics = await daemon.metrics();
    expect(metrics.all('skewwatch_member_up').map(({ value }) => value)).toEqual([0, 0, 0]);
    expect(metrics.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
    expect(daemon.output()).toContain("metric: 'role == 2'");
  });
});
