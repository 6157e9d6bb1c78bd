import fs, { cpSync, existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import files from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { createLog } from '../../src/core/log.ts';
import { openJournal } from '../../src/journal/journal.ts';
import { ReadQueue } from '../../src/journal/read-queue.ts';
import { SegmentStore } from '../../src/journal/store.ts';
import { gather } from '../../src/report/gather.ts';
import { scriptedHost, T0, writeJournal } from '../rig/journals.ts';
import { onStop, scratchFolder, stopAll } from '../rig/processes.ts';
import { play } from '../rig/world.ts';

afterEach(stopAll);

const CAP = 1024 * 1024;
const DAY = 86_400;

/** Writes scripted records through a real journal, which has to make room for them. */
async function journalOf(records, folder = scratchFolder()) {
  let now = records[0];
  const clock = { epoch: now.epoch, now: () => now.uptime, wall: () => now.wall };
  const journal = await openJournal({ folder, host: now.host, clock, log: createLog('silent'), maxBytes: CAP });
  onStop(() => journal.close());
  for (const [index, record] of records.toSorted((a, b) => a.uptime - b.uptime).entries()) {
    now = record;
    journal.append(record.event);
    if (index % 2000 === 0 || record.event.padding) await journal.flush();
  }
  await journal.flush();
  const read = async (query) =>
    (await journal.read({ limit: 1e6, ...query })).entries.map(({ json }) => JSON.parse(json));
  return { folder, journal, read };
}

/** About three times what the journal holds, spread over the time. */
function flap(host, from, to) {
  const step = (to - from) / 4000;
  for (let turn = 0; turn < 4000; turn++)
    host.leads('noisy', turn % 2 ? 'x' : 'y', from + turn * step, from + (turn + 0.9) * step, { run: turn });
  return host;
}

const overlap = (host, second, id = 'one') =>
  host.add(second + 2, {
    type: 'overlap',
    election: 'billing',
    overlap: {
      ...{
        id,
        members: ['a', 'b'],
        since: host.up(second),
        until: host.up(second + 1),
        length: { lo: 0.98, hi: 1.02 },
      },
      ...{ proven: true, certainty: 'proven', basis: 'uptime', ongoing: false, fenced: false },
    },
  });

function splitBrain() {
  const host = scriptedHost('node-a')
    .start(-60)
    .step(16, -2)
    .leads('billing', 'a', 0, 32)
    .leads('billing', 'b', 31, 80);
  return overlap(host, 31);
}

const reportOn = (folder, window = {}) =>
  gather({ sources: [folder], access: {}, timeout: 1, progress() {}, ...window });
const typesOf = (records) => records.map(({ event }) => event.record?.event.type ?? event.type);

test('a split brain, its tenures and its cause outlive 30 days of flapping and of one standing violation', async () => {
  const host = flap(splitBrain(), 100, 30 * DAY);
  const skew = { lo: 40, hi: 40 };
  for (let second = 100; second < 2 * DAY; second += 60)
    host.add(second, { type: 'violation', store: 'tokens', member: 'us', direction: 'late', skew });
  const { folder, read } = await journalOf(host.records);
  expect(readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)).toBeLessThan(CAP);
  const { findings, timeline } = await reportOn(folder);
  expect(findings[0].headline).toContain('In billing, a and b both led for at least 980 ms');
  expect(findings[0].details.join(' ')).toContain('stepped back 2 s');
  expect(timeline.groups[0].lanes.map(({ tenures }) => tenures.length)).toEqual([1, 1]);
  expect(typesOf(await read({ grave: true, after: 0, limit: 3 }))).toEqual(['step', 'overlap', 'violation']);
  expect((await read({ whole: true })).length).toBeGreaterThan(1000);
});

test('the time whose routine records have gone gets no all-clear', async () => {
  const { folder } = await journalOf(flap(splitBrain(), 100, 30 * DAY).records);
  const { findings, unseen } = await reportOn(folder, { since: { at: T0 + 5 * DAY }, until: { at: T0 + 6 * DAY } });
  expect(findings.map(({ level }) => level)).toEqual(['warning']);
  expect(unseen.join()).toContain('the journal of node-a lacks the routine records of this time');
});

test('steps without end give up their neighbours before an overlap does, and then the oldest go', async () => {
  const host = flap(splitBrain(), 100, 30 * DAY);
  for (let second = 4000; second < 30 * DAY; second += 4000) host.add(second, { type: 'step', size: 0.2 });
  const { read, journal, folder } = await journalOf(host.records);
  const records = await read({});
  expect(typesOf(records).filter((type) => type === 'step')).toHaveLength(648);
  expect(records.filter(({ event }) => event.tenure && event.election === 'billing')).toHaveLength(4);

  await journal.close();
  const later = scriptedHost('node-a');
  for (let second = 31 * DAY; second < 400 * DAY; second += 4000) later.add(second, { type: 'step', size: 0.2 });
  expect(typesOf(await (await journalOf(later.records, folder)).read({ grave: true }))).not.toContain('overlap');
});

test('many small thinned files are joined, and none of their grave records is lost', async () => {
  const host = splitBrain();
  // Large routine records fill a file quickly, so that each record that stays has a file to itself.
  for (let hour = 1; hour <= 120; hour++) {
    host.add(hour * 3600, { type: 'member', election: 'e', member: `m${hour}`, expectedMembers: 1 });
    for (let part = 1; part <= 4; part++)
      host.add(hour * 3600 + part, { type: 'stall', size: 1, padding: hour > 30 ? 'x'.repeat(66_000) : '' });
  }
  const { folder, read } = await journalOf(host.records);
  const types = typesOf(await read({}));
  expect([types.filter((type) => type === 'member').length, types.includes('overlap')]).toEqual([120, true]);
  expect(readdirSync(folder).length).toBeLessThan(72);
});

test("a member's last prediction stays, however often it changed in that hour", async () => {
  const host = scriptedHost('node-a').start(0);
  const predict = (second, size, direction) =>
    host.add(second, { type: 'prediction', store: 's', member: 'us', direction, skew: { lo: size, hi: size } });
  for (let turn = 0; turn < 40; turn++) predict(1 + turn, turn % 2 ? 0 : 2, turn % 2 ? undefined : 'late');
  predict(50, 3, 'late');
  const { read } = await journalOf(flap(host, 100, DAY).records);
  expect((await read({ grave: true })).at(-1).event).toMatchObject({ direction: 'late', skew: { lo: 3 } });
});

test("a hub keeps an agent's step with the exchanges that date it, and who was watched", async () => {
  const hub = scriptedHost('hub').start(0);
  const stamp = (second) => ({ host: 'db-1', epoch: 'db-boot', uptime: second + 7, wall: T0 + second });
  const relay = (second, event) =>
    hub.add(second, {
      type: 'relayed',
      agent: 'db-1',
      record: { ...stamp(second), event: { at: second + 7, ...event } },
    });
  const exchange = (second) =>
    hub.add(second, {
      type: 'exchange',
      agent: 'db-1',
      exchange: { ...stamp(second), sent: hub.up(second), received: hub.up(second) },
    });
  relay(50, { type: 'member', election: 'billing', member: 'a', expectedMembers: 2 });
  for (const second of [49, 51, 950, 999, 1030, 1040]) exchange(second);
  relay(1000, { type: 'step', size: -2 });
  const { folder, read } = await journalOf(flap(hub, 1, 4000).records);
  const relayed = (await read({})).filter(({ event }) => event.agent);
  expect(typesOf(relayed)).toEqual(['exchange', 'member', 'exchange', 'exchange', 'step', 'exchange']);
  expect(typesOf(await read({ grave: true })).slice(0, 2)).toEqual(['exchange', 'step']);
  const { findings, unseen } = await reportOn(folder);
  expect(findings.map(({ headline }) => headline)).toContain(
    "db-1's clock stepped back 2 s, at 2026-03-01 14:16:40 UTC.",
  );
  expect(unseen.join()).toContain("the hub's record of db-1 lacks the routine records");
});

test('leaders whose members answer in 200 to 900 ms write almost nothing', async () => {
  const written = [];
  for (let election = 0; election < 10; election++) {
    const takes = await fc.sample(fc.integer({ min: 200, max: 900 }), { seed: election, numRuns: 997, unbiased: true });
    let turn = 0;
    const answerTakes = () => [takes[turn++ % takes.length] / 1000, 0.001];
    const agents = { observer: { members: ['a', 'b', 'c'], answerTakes } };
    const { observer } = await play({ truth: { a: [[0, Infinity]], b: [], c: [] }, agents, hubs: {} }, 3600);
    written.push(observer.journal.length);
  }
  expect(Math.max(...written)).toBeLessThan(30);
});

test('a file that a crash left at two stages is read once', async () => {
  const folder = splitBrain().write();
  cpSync(join(folder, '0000000000000001.jsonl'), join(folder, '0000000000000001.kept.jsonl'));
  const { read } = await journalOf(scriptedHost('node-a').start(100).records, folder);
  expect((await read({})).map(({ seq }) => seq)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
});

test('an old stage of a file does not come back once that file has gone', async () => {
  const folder = scriptedHost('node-a')
    .add(1, { type: 'stall', size: 1, padding: 'x'.repeat(300_000) })
    .write();
  writeFileSync(join(folder, '0000000000000001.grave.jsonl'), '');
  await journalOf(flap(scriptedHost('node-a'), 100, DAY).records, folder);
  expect(readdirSync(folder).filter((name) => name.startsWith('0000000000000001'))).toEqual([]);
});

/** A split brain in the oldest file of a journal that has no room for what `overflow` writes. */
async function fullStore() {
  const store = new SegmentStore(scratchFolder(), CAP);
  await store.open();
  onStop(() => store.close());
  const write = (record) => store.write([JSON.stringify({ ...record, seq: undefined })]);
  const { records } = splitBrain();
  for (const record of records) await write(record);
  const large = { ...records[0], event: { type: 'stall', at: 1, size: 1, padding: 'x'.repeat(CAP / 4) } };
  for (let file = 0; file < 3; file++) await write(large);
  return { store, overflow: () => write(large) };
}

test('an oldest file that may not be read does not keep new records out', async () => {
  const folder = writeJournal(flap(scriptedHost('h'), 0, 100).records.slice(0, 1200));
  const oldest = join(folder, readdirSync(folder).sort()[0]);
  const { createReadStream } = fs;
  const refusal = Object.assign(new Error('denied'), { code: 'EACCES' });
  // Root may read any file, so the refusal is played.
  const spy = vi
    .spyOn(fs, 'createReadStream')
    .mockImplementation((path, options) =>
      path === oldest ? new PassThrough().destroy(refusal) : createReadStream(path, options),
    );
  syncBuiltinESMExports();
  onStop(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
  const { read } = await journalOf(flap(scriptedHost('h'), 200, 300).step(301, -2).records, folder);
  expect([existsSync(oldest), typesOf(await read({ limit: 1 }))]).toEqual([false, ['step']]);
});

test('a file that cannot be removed stays listed, as it will be at the next start', async () => {
  const { store, overflow } = await fullStore();
  const { bytes } = store;
  const refusing = vi.spyOn(files, 'rm').mockImplementation(async (path) => {
    if (existsSync(path)) throw new Error('EIO');
  });
  syncBuiltinESMExports();
  const outcome = await overflow().catch(({ message }) => message);
  refusing.mockRestore();
  syncBuiltinESMExports();
  expect([outcome, store.bytes]).toEqual(['EIO', bytes]);
});

test('a read misses no grave record of a file that is thinned meanwhile', async () => {
  const { store, overflow } = await fullStore();
  // The read waits for its turn until the oldest file has been thinned.
  const thinned = overflow();
  const slow = vi.spyOn(ReadQueue.prototype, 'run').mockImplementation((read) => thinned.then(read));
  onStop(() => slow.mockRestore());
  const { entries } = await store.read({ grave: true, limit: 10 });
  expect(typesOf(entries.map(({ json }) => JSON.parse(json)))).toEqual(['step', 'overlap']);
});

test('records that a crash left in two thinned files are read once', async () => {
  const folder = splitBrain().write();
  const [whole, joined] = ['.jsonl', '.kept.jsonl'].map((suffix) => join(folder, `0000000000000001${suffix}`));
  renameSync(whole, joined);
  const fromTheStep = readFileSync(joined, 'utf8').split('\n').slice(2).join('\n');
  writeFileSync(join(folder, '0000000000000003.kept.jsonl'), fromTheStep);
  const marks = (await reportOn(folder)).timeline.groups.flatMap(({ lanes }) => lanes.flatMap(({ marks }) => marks));
  expect(marks.filter(({ type }) => type === 'step')).toHaveLength(1);
  const { read } = await journalOf(scriptedHost('node-a').start(100).records, folder);
  expect((await read({})).map(({ seq }) => seq)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
});

test('a report skips and counts the records of a wrong shape', async () => {
  const { records } = splitBrain();
  const wrong = [
    null,
    { type: 'tenure', at: 1, election: 'billing', tenure: { member: 'a' } },
    { type: 'overlap', at: 1, election: 'billing', overlap: { proven: true, members: 7 } },
    { type: 'holder', at: 1, election: 'billing', holders: null },
    { type: 'violation', at: 1, store: 's', member: 'm', direction: 'late' },
    { type: 'relayed', at: 1, agent: 'x', record: { ...records[0], event: { type: 'step', at: 1 } } },
    { type: 'exchange', at: 1, agent: 'x' },
  ];
  const { findings, unseen } = await reportOn(
    writeJournal([...wrong.map((event) => ({ ...records[0], event })), ...records]),
  );
  expect(findings[0].level).toBe('critical');
  expect(unseen).toEqual([expect.stringContaining('7 damaged lines')]);
});
