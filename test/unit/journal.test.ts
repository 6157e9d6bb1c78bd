import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  constants,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { createLog } from '../../src/core/log.ts';
import { Samples } from '../../src/core/metric.ts';
import { decode, encode, numbered } from '../../src/journal/format.ts';
import { openJournal } from '../../src/journal/journal.ts';
import { parseSize } from '../../src/journal/settings.ts';
import { writeJournal } from '../rig/journals.ts';
import { onStop, scratchFile, scratchFolder, stopAll } from '../rig/processes.ts';

afterEach(stopAll);

async function open(folder, { host = 'h', epoch = 'boot-1', maxBytes = undefined, now = (): number => 100 } = {}) {
  const clock = { epoch, now, wall: () => 1.7e9 };
  const journal = await openJournal({ folder, host, clock, log: createLog('silent'), maxBytes });
  onStop(() => journal.close());
  return journal;
}

const step = (size) => ({ type: 'step', at: 100, size });
const stall = (size) => ({ type: 'stall', at: 100, size });
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const parse = (entries) => entries.map(({ json }) => JSON.parse(json));
const sizes = async (journal) => parse((await journal.read({ limit: 1e6 })).entries).map(({ event }) => event.size);
const files = (folder) => readdirSync(folder).flatMap((name) => (name.endsWith('.jsonl') ? join(folder, name) : []));

async function fill(journal, from, to) {
  for (const size of range(from, to)) journal.append(stall(size));
  await journal.flush();
}

function metric(journal, name) {
  const samples = new Samples();
  journal.collect(samples);
  return [...samples.families].find(([known]) => known.name === `skewwatch_journal_${name}`)?.[1][0].value;
}

describe('the format', () => {
  const names = ['plain', 'two\nlines', '{"format":1,"crc":"', 'é😀\ud800', 'last'];
  const lines = names.map((host, index) => Buffer.from(encode(numbered(index + 1, JSON.stringify({ host })))));

  it('loses only the line in which a byte was damaged', async () => {
    await fc.assert(
      fc.property(fc.nat(lines.length - 1), fc.nat(), fc.nat(255), (hit, position, byte) => {
        const copies = lines.map((line) => Buffer.from(line));
        copies[hit][position % copies[hit].length] = byte;
        const hosts = parse(decode(Buffer.concat(copies).toString()).entries).map(({ host }) => host);
        expect([names, names.toSpliced(hit, 1)]).toContainEqual(hosts);
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  it('tells damage from a later format', () => {
    const text = `${String(lines[0]).replace('plain', 'plane')}{"format":2,"new":true}\n${lines[4]}`;
    expect(decode(text)).toMatchObject({ entries: [{ seq: 5 }], damaged: 1, unknown: 1 });
  });
});

describe('the journal', () => {
  it("gives the next daemon this boot's records apart from earlier ones", async () => {
    const folder = scratchFolder();
    for (const [index, epoch] of ['boot-0', 'boot-1', 'boot-1'].entries()) {
      const journal = await open(folder, { epoch });
      journal.append(step(index));
      await journal.close();
    }
    const { history, earlierBoots } = await open(folder);
    expect(earlierBoots).toMatchObject([{ seq: 1, epoch: 'boot-0' }]);
    expect(history).toEqual([
      { seq: 2, host: 'h', epoch: 'boot-1', uptime: 100, wall: 1.7e9, event: step(1) },
      { seq: 3, host: 'h', epoch: 'boot-1', uptime: 100, wall: 1.7e9, event: step(2) },
    ]);
  });

  it("keeps a daemon's id through a reboot, but not in a copy on another host", async () => {
    const folder = scratchFolder();
    const journal = await open(folder, { epoch: 'boot-0' });
    journal.append({ type: 'stop', at: 100, judge: 'first' });
    await journal.close();
    const rebooted = await open(folder);
    await rebooted.close();
    expect(rebooted.lastJudge).toBe('first');
    expect((await open(folder, { host: 'clone' })).lastJudge).toBeUndefined();
  });

  it.skipIf(process.platform === 'win32')('counts a write that hangs as failed, and keeps its event', async () => {
    const folder = scratchFolder();
    let uptime = 100;
    const journal = await open(folder, { now: () => uptime });
    // Opening a pipe to write blocks until it has a reader.
    const pipe = join(folder, '0000000000000001.jsonl');
    execFileSync('mkfifo', [pipe]);
    journal.append(step(1));
    try {
      await expect
        .poll(() => {
          uptime += 10;
          return metric(journal, 'writable');
        })
        .toBe(0);
      expect(parse(journal.unsaved())).toMatchObject([{ event: step(1) }]);
    } finally {
      const reader = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
      await journal.flush();
      closeSync(reader);
      rmSync(pipe);
    }
    await journal.flush();
    expect(await sizes(journal)).toEqual([1]);
  });

  describe.skipIf(process.platform === 'win32')('on a disk that hangs', () => {
    /** Opening a pipe to read blocks until it has a writer. Returns how to mend the disk. */
    function hang(folder) {
      const pipe = join(folder, '0000000000000001.jsonl');
      rmSync(pipe, { force: true });
      execFileSync('mkfifo', [pipe]);
      vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
      return () => {
        vi.useRealTimers();
        const writer = openSync(pipe, constants.O_RDWR);
        renameSync(scratchFile('empty', ''), pipe);
        closeSync(writer);
      };
    }
    const timePasses = async (promise) => {
      let settled = false;
      const result = promise.finally(() => (settled = true));
      // A call on the thread pool between the ticks shows that the pool still has a free thread.
      while (!settled) await readFile('package.json').then(() => vi.advanceTimersByTime(100));
      return result;
    };

    it('refuses reads, and leaves the thread pool free', async () => {
      const folder = scratchFolder();
      const journal = await open(folder);
      await fill(journal, 1, 1);
      const mend = hang(folder);
      const results = await timePasses(Promise.allSettled(range(1, 20).map(() => journal.read({ limit: 1 }))));
      expect(results.map(({ reason }) => reason.code)).toEqual(Array(20).fill('ETIMEDOUT'));
      mend();
      await expect.poll(() => sizes(journal)).toEqual([]);
    });

    it('starts all the same, and saves what waited when the disk answers', async () => {
      const folder = scratchFolder();
      const mend = hang(folder);
      const journal = await timePasses(open(folder));
      journal.append(step(1));
      expect([metric(journal, 'writable'), journal.unsaved().length]).toEqual([0, 1]);
      mend();
      await journal.flush();
      expect([metric(journal, 'writable'), await sizes(journal)]).toEqual([1, [1]]);
    });
  });

  it('reads back no record of a wrong shape, and passes on one of a later release', async () => {
    const stamp = { host: 'h', epoch: 'boot-1', uptime: 1, wall: 1 };
    const events = [step(1), null, { type: 'tenure', at: 1 }, step('big'), { type: 'later', at: 1, size: 2 }];
    const journal = await open(writeJournal(events.map((event) => ({ ...stamp, event }))));
    expect([journal.history.length, await sizes(journal)]).toEqual([2, [1, 2]]);
  });

  it.each([
    ['64MB', 2 ** 26],
    ['1.5GiB', 1.5 * 2 ** 30],
  ])('takes %s as its cap', (text, bytes) => expect(parseSize(text)).toBe(bytes));

  it.each(['', '64', '0MB', '5GB', '-1MB'])('refuses "%s" as its cap', (text) =>
    expect(() => parseSize(text)).toThrow('from 1MB to 4GB'),
  );

  it('shows an event only once it is on disk', async () => {
    const journal = await open(scratchFolder());
    journal.append(step(1));
    expect(await sizes(journal)).toEqual([]);
    await journal.flush();
    expect(await sizes(journal)).toEqual([1]);
  });

  it('goes on after a torn tail', async () => {
    const folder = scratchFolder();
    const first = await open(folder);
    await fill(first, 1, 2);
    await first.close();
    const [file] = files(folder);
    appendFileSync(file, readFileSync(file).subarray(0, 50));
    const second = await open(folder);
    await fill(second, 3, 3);
    expect(await sizes(second)).toEqual([1, 2, 3]);
  });

  it.each([
    ['on disk', scratchFolder],
    ['in memory', () => undefined],
  ])('pages both ways %s', async (_, folder) => {
    const journal = await open(folder(), { maxBytes: 100_000 });
    await fill(journal, 1, 500);
    const seqs = async (query) => {
      const { entries, more } = await journal.read(query);
      return [entries.map(({ seq }) => seq), more];
    };
    for (const edge of range(0, 500).filter((seq) => seq % 7 === 0 || (seq > 160 && seq < 190))) {
      expect(await seqs({ after: edge, limit: 200 })).toEqual([range(edge + 1, Math.min(500, edge + 200)), edge < 300]);
      expect(await seqs({ before: edge + 1, limit: 200 })).toEqual([range(Math.max(1, edge - 199), edge), edge > 200]);
    }
  });

  it('stays under its cap by dropping the oldest', async () => {
    const folder = scratchFolder();
    const journal = await open(folder, { maxBytes: 20_000 });
    await fill(journal, 1, 1000);
    const onDisk = files(folder).reduce((sum, file) => sum + statSync(file).size, 0);
    expect(onDisk).toBeLessThanOrEqual(20_000);
    expect(onDisk).toBeGreaterThan(14_000);
    expect(metric(journal, 'size_bytes')).toBe(onDisk);
    const kept = await sizes(journal);
    expect(kept).toEqual(range(kept[0], 1000));
  });

  it('lets one of several that start together have the folder, however long its path', async () => {
    const folder = join(scratchFolder(), 'long'.repeat(40));
    const results = await Promise.allSettled([open(folder), open(folder), open(folder)]);
    const refusals = results.flatMap((result) => (result.status === 'rejected' ? result.reason.message : []));
    expect(refusals).toEqual(Array(2).fill(expect.stringContaining('another skewwatch keeps its journal')));
  });

  it('keeps events while the folder cannot be written, and saves them when it can', async () => {
    const obstacle = scratchFile('state', '');
    const journal = await open(join(obstacle, 'journal'));
    await fill(journal, 1, 2);
    expect([metric(journal, 'writable'), await sizes(journal), journal.unsaved().length]).toEqual([0, [], 2]);
    rmSync(obstacle);
    await expect.poll(() => sizes(journal)).toEqual([1, 2]);
    expect([metric(journal, 'writable'), journal.unsaved()]).toEqual([1, []]);
  });

  it('starts afresh, numbering on, when its folder is removed', async () => {
    const folder = scratchFolder();
    const journal = await open(folder);
    await fill(journal, 1, 2);
    rmSync(folder, { recursive: true });
    await fill(journal, 3, 3);
    expect((await journal.read({ limit: 9 })).entries.map(({ seq }) => seq)).toEqual([3]);
    await expect(open(folder)).rejects.toThrow('another skewwatch');
  });

  it("leaves other programs' files alone", async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'yarn.lock'), '');
    mkdirSync(join(folder, 'lost+found'));
    await fill(await open(folder, { maxBytes: 2000 }), 1, 100);
    expect(readdirSync(folder)).toEqual(expect.arrayContaining(['yarn.lock', 'lost+found']));
  });

  it('bounds what waits for the disk, and writes down how much it dropped', async () => {
    const journal = await open(scratchFolder());
    await fill(journal, 1, 100_000);
    const records = parse((await journal.read({ limit: 1e6 })).entries);
    expect(records.length).toBeLessThan(50_000);
    expect(records.at(-1).event.size).toBe(100_000);
    expect(metric(journal, 'dropped_events_total')).toBe(100_000 - records.length);
    expect(records.reduce((sum, { dropped = 0 }) => sum + dropped, 0)).toBe(100_000 - records.length);
  });

  it('keeps a step and a long blind spot through a storm of short ones', async () => {
    const journal = await open(undefined);
    const blind = (since, at, ended) => ({ type: 'blind', probe: 'claim', target: 'e/a', since, at, ended });
    journal.append(step(-2));
    for (let at = 0; at < 100; at += 0.001) {
      journal.append(blind(at, at, false));
      journal.append(blind(at, at, true));
    }
    journal.append(blind(100, 100, false));
    journal.append(blind(100, 200, true));
    const events = parse((await journal.read({ limit: 1e6 })).entries).map(({ event }) => event);
    expect([events[0], events.at(-1)]).toEqual([step(-2), blind(100, 200, true)]);
    expect(events.length).toBeLessThan(10_200);
    expect(metric(journal, 'writable')).toBeUndefined();
  });
});
