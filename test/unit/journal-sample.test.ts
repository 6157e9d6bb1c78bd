import { cpSync } from 'node:fs';
import { afterEach, expect, test } from 'vitest';
import { createLog } from '../../src/core/log.ts';
import { openJournal } from '../../src/journal/journal.ts';
import { gather } from '../../src/report/gather.ts';
import { scratchFolder, stopAll } from '../rig/processes.ts';

// Every release must open this sample, so never write it again. It has two boots, and a torn line between them.
const SAMPLE = 'test/samples/journal-format-1';

afterEach(stopAll);

test('a daemon carries on a journal of format 1', async () => {
  const folder = scratchFolder();
  cpSync(SAMPLE, folder, { recursive: true });
  const clock = { epoch: 'c41b77e0', now: () => 100, wall: () => 1.8e9 };
  const journal = await openJournal({ folder, host: 'node-a', clock, log: createLog('silent') });
  journal.append({ type: 'start', at: 100, version: 'next' });
  await journal.close();
  expect(journal.history.map(({ event }) => event.type).join()).toBe('start,stall,slew,slew,suspend,freeze,leap,stop');
  const { entries } = await journal.read({ limit: 100 });
  expect([entries.length, JSON.parse(entries.at(-1).json).event.version]).toEqual([30, 'next']);
});

test('the report reads every kind of event in a journal of format 1', async () => {
  const { findings, unseen, timeline } = await gather({ sources: [SAMPLE], access: {}, timeout: 1, progress() {} });
  expect(findings.map(({ headline }) => headline).slice(0, 2)).toEqual([
    'In billing, a and b both led for at least 750 ms and at most 1.25 s.',
    'In tokens, ap and us broke the expiry contract.',
  ]);
  expect(findings[0].details.slice(2, 4)).toEqual([
    'The stale one is a: the store named b while it claimed.',
    "Likely cause: a's clock stepped back 2 s, 15.1 s before the overlap began.",
  ]);
  expect(unseen).toEqual([
    expect.stringContaining('1 damaged line'),
    expect.stringContaining('for 20 s from 2026-03-01 14:01:30 UTC: the journal of node-a breaks off'),
    expect.stringContaining('billing/b, for 4 s'),
  ]);
  const marks = timeline.groups.flatMap(({ lanes }) => lanes.flatMap((lane) => lane.marks.map(({ type }) => type)));
  expect(marks.join(' ')).toBe(
    'member_step holder holder holder violation prediction violation resurrection missed_deletion store_step prediction ' +
      'start step start stall slew suspend freeze leap stop',
  );
});
