import { expect, test } from 'vitest';
import { Samples } from '../../src/core/metric.ts';
import { diagnose } from '../../src/daemon/diagnose.ts';
import { readFeedReply } from '../../src/fleet/feed-reply.ts';
import { Follower } from '../../src/fleet/follower.ts';
import { Judge } from '../../src/fleet/judge.ts';
import { VerdictSamples } from '../../src/fleet/samples.ts';
import { expose } from '../../src/metrics/exposition.ts';
import { play } from '../rig/world.ts';

/** A hub that is handed its agents' replies. */
function hubOf(journal = []) {
  const hub = { now: 0, journal };
  const clock = { epoch: 'hub', now: () => hub.now, wall: () => 1e9 + hub.now };
  const emit = (event) => {
    const record = { host: 'hub', epoch: 'hub', uptime: hub.now, wall: clock.wall(), event };
    journal.push(JSON.parse(JSON.stringify(record)));
    judge.reader.add(record);
  };
  const judge = new Judge({ clock, elections: new Map(), emit, witnessWait: () => 0 });
  for (const record of journal) judge.reader.add(record);
  const followers = new Map();
  return Object.assign(hub, {
    take(name, value) {
      const follower = followers.getOrInsertComputed(name, () => new Follower(name, undefined, judge, emit));
      follower.take({ sent: hub.now - 0.001, received: hub.now, value: readFeedReply(value) });
    },
    async show() {
      judge.review('hub');
      const agents = [...followers.values()].map((follower) => follower.status(hub.now, 9));
      const own = { host: 'hub', epoch: 'hub', uptime: hub.now, wall: clock.wall(), clock: { sources: [] } };
      const status = { ...own, elections: [], ttl: [], probes: [], agents, judgements: judge.judgements() };
      const samples = new Samples();
      new VerdictSamples(judge).collect(samples, status);
      return { findings: diagnose(status), text: await expose(samples) };
    },
  });
}

/** An agent's reply at an uptime, with its member's last tenure. */
function reply(member, uptime, tenure = undefined, more = {}) {
  const [from, to = uptime] = tenure ?? [];
  const open = tenure?.length === 1;
  const edges = { start: { lo: from, hi: from }, end: { lo: to, hi: to } };
  const seen = { member, serial: from, run: from, since: from, ...edges, open };
  const stamp = { host: member, epoch: member, uptime, wall: 1e9 + uptime };
  const members = [{ name: member, claim: { leader: open } }];
  const election = { name: 'e', fenced: false, expectedMembers: 2, members, tenures: open ? [seen] : [], ...more };
  const event = { type: 'tenure', at: uptime, election: 'e', fenced: false, tenure: seen };
  return {
    daemon: member,
    status: { ...stamp, clock: { sources: [] }, elections: [election], ttl: [], probes: [] },
    records: tenure && !open ? [{ ...stamp, event }] : [],
    more: false,
    missed: false,
  };
}

test('an agent that is restored from a snapshot has its new tenures placed in the present', async () => {
  const hub = hubOf();
  // a leads from 10 to 40. At 60 b's VM is put back by 50 s, and b leads from 70, which its clock calls 20.
  for (hub.now = 2; hub.now < 90; hub.now += 2) {
    const { now } = hub;
    hub.take('a', reply('a', now, now < 10 ? undefined : now < 40 ? [10] : now === 40 ? [10, 40] : undefined));
    hub.take('b', now < 60 ? reply('b', now) : reply('b', now - 50.5, now > 70 ? [20] : undefined));
  }
  expect((await hub.show()).text).toContain('skewwatch_overlaps_total{election="e",certainty="proven"} 0');
});

test("an incident keeps its election's labels through a restart of the hub, before any agent has answered", async () => {
  const hub = hubOf();
  const routed = { routing: { team: 'payments' } };
  for (hub.now = 2; hub.now < 20; hub.now += 2)
    for (const member of ['a', 'b']) hub.take(member, reply(member, hub.now, hub.now > 5 ? [5] : undefined, routed));
  const incident = ({ text }) => /^skewwatch_overlap_age_seconds\{.*overlap="\w+"/m.exec(text)[0];
  const before = incident(await hub.show());
  expect(before).toContain('team="payments"');
  expect(incident(await Object.assign(hubOf(hub.journal), { now: 25 }).show())).toBe(before);
});

test('whatever one field of a reply holds, the hub refuses the reply or goes on with it', async () => {
  const claim = (_, t) => ({ position: t, clock: { wall: t, grain: 0.001 } });
  const options = { claim, config: { lease_margin: 9 }, steps: [[3, -2]], silent: { a: [[4, 6]] } };
  const played = await play(
    { truth: { a: [[0, Infinity]], b: [[5, Infinity]] }, agents: { a: options, b: options }, hubs: {} },
    9,
  );
  const [sound, other] = [await played.a.reply(), await played.b.reply()];
  const [election] = sound.status.elections;
  election.store = { holders: ['a'] };
  sound.status.probes = [
    {
      probe: 'claim',
      target: 'e/a',
      of: { group: 'e', member: 'a' },
      success: false,
      failure: { reason: 'x', message: 'y', since: 1 },
    },
  ];
  sound.status.ttl = [
    { name: 't', members: [{ name: 'a', verdict: 'violated', predicted: { lo: 1, hi: 2 }, direction: 'late' }] },
  ];
  const pathsIn = (value, path = []) =>
    typeof value === 'object' && value
      ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])])
      : [];
  const crashes = [];
  for (const path of pathsIn({ ...sound, records: sound.records.slice(0, 5) })) {
    for (const odd of [null, 'x', -1e300, {}, [null]]) {
      const damaged = structuredClone(sound);
      path.slice(0, -1).reduce((parent, key) => parent[key], damaged)[path.at(-1)] = odd;
      const hub = Object.assign(hubOf(), { now: 100 });
      hub.take('b', other);
      try {
        hub.take('a', damaged);
        expect((await hub.show()).text).not.toMatch(/ (NaN|undefined|\[object Object\])\n(?<!used_ratio.*\n)/);
      } catch (error) {
        if (error.reason !== 'malformed')
          crashes.push(`${path.join('.')} = ${JSON.stringify(odd)}: ${error.message.slice(0, 60)}`);
      }
    }
  }
  expect(crashes).toEqual([]);
});
