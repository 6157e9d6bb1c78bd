import { spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { Evidence } from '../../src/fleet/evidence.ts';
import { JournalReader } from '../../src/fleet/journal-reader.ts';
import { merge } from '../../src/fleet/merge.ts';
import { findingsIn } from '../../src/report/findings.ts';
import { gather } from '../../src/report/gather.ts';
import { scriptedHost, T0 } from '../rig/journals.ts';
import { scratchFile, scratchFolder, stopAll } from '../rig/processes.ts';

afterEach(stopAll);

const read = (sources, window = {}) => gather({ sources, access: {}, timeout: 1, progress() {}, ...window });

describe('a TTL store', () => {
  const exactly = (size) => ({ lo: size, hi: size });
  const us = { store: 'tokens', member: 'us' };
  const predicted = (size, direction) => ({ ...us, type: 'prediction', direction, skew: exactly(size) });
  const watching = () => scriptedHost('observer').start(0);
  const findingsOf = async (host, window) => (await read([host.add(7200, { type: 'stop' }).write()], window)).findings;
  const LAST_HOUR = { since: { at: T0 + 3600 } };

  test('that is healthy says what was covered', async () => {
    expect(await findingsOf(watching().add(1, predicted(0)))).toMatchObject([
      { level: 'ok', details: ['1 member was in view for 2 h.'] },
    ]);
  });

  test('that has been out since before the window is no all-clear, unless it came back or was taken out', async () => {
    const out = () => watching().add(1, predicted(40, 'late'));
    expect(await findingsOf(out(), LAST_HOUR)).toMatchObject([
      {
        level: 'critical',
        details: [expect.stringContaining('us will expire records 40 s late, by its clock, since')],
      },
    ]);
    for (const end of [predicted(0), { ...predicted(40), retired: true }])
      expect(await findingsOf(out().add(9, end), LAST_HOUR)).toMatchObject([{ level: 'ok' }]);
  });

  test.each([{ group: 'tokens', member: 'us' }, undefined])(
    'with every member down is no all-clear: %j',
    async (of) => {
      const host = watching();
      host.add(1, {
        type: 'blind',
        probe: 'ttl_role',
        target: 'tokens/us',
        of,
        reason: 'refused',
        since: host.up(0.1),
      });
      expect(await findingsOf(host)).toMatchObject([{ level: 'warning', subject: 'ttl tokens' }]);
    },
  );

  test("is sized by its clock where that shows more than a canary's lifetime", async () => {
    const violation = { ...us, type: 'violation', direction: 'early', skew: exactly(-4.99), atLeast: true };
    const [{ details }] = await findingsOf(watching().add(1, predicted(-25, 'early')).add(2, violation));
    expect(details[0]).toMatch(/^us will expire records 25 s early, .* It expired a record at least 4.99 s early/);
  });

  test("whose members all jump forward alike is not blamed for what may be the observer's freeze", async () => {
    const stepped = (...members) =>
      members.reduce((host, member) => host.add(60, { ...us, member, type: 'store_step', size: 6 }), watching());
    const jumpIn = async (host) => (await findingsOf(host)).find(({ code }) => code === 'clock_jump');
    expect((await jumpIn(stepped('us'))).headline).toContain("us's clock stepped forward 6 s");
    expect(await jumpIn(stepped('eu', 'us'))).toMatchObject({
      headline: expect.stringContaining('eu and us seemed to jump forward 6 s together'),
      details: [expect.stringContaining('cannot be told')],
    });
    const frozen = await jumpIn(stepped('eu', 'us').add(65, { type: 'freeze', size: 5.9 }));
    expect([frozen.subject, frozen.details]).toEqual(['clock observer', []]);
  });

  test("is sized by a running daemon's present, though no record of it was loaded", () => {
    const evidence = new Evidence();
    const members = [{ name: 'us', verdict: 'violated', direction: 'late', overdue: 88 }];
    const status = {
      host: 'h',
      epoch: 'e',
      uptime: 9,
      wall: T0,
      elections: [],
      probes: [],
      ttl: [{ name: 'tokens', members }],
    };
    new JournalReader(evidence).finish({ sent: T0, received: T0, value: status });
    expect(findingsIn(merge(evidence))[0].details[0]).toContain('us served a record at least 88 s past its expiry');
  });
});

describe('a system log', () => {
  const entry = (second, ahead, fields = {}) =>
    JSON.stringify({
      __REALTIME_TIMESTAMP: String((T0 + second + ahead) * 1e6),
      __MONOTONIC_TIMESTAMP: String((second + 900) * 1e6),
      ...{ _BOOT_ID: 'boot', _HOSTNAME: 'node-b', SYSLOG_IDENTIFIER: 'cron', MESSAGE: 'tick', ...fields },
    });
  const log = (...entries) => scratchFile('log.json', entries.join('\n'));
  const jumpsIn = ({ timeline }) =>
    timeline.groups.flatMap(({ lanes }) => lanes.flatMap(({ marks }) => marks.map(({ at, size }) => [at - T0, size])));
  const byChrony = { SYSLOG_IDENTIFIER: 'chronyd', MESSAGE: 'System clock was stepped by 25.0 seconds' };

  test('dates a step that put the clock wrong by the clock before it', async () => {
    expect(jumpsIn(await read([log(entry(29, 0), entry(30, 25), entry(500, 25))]))).toEqual([[30, 25]]);
  });

  test("dates a time daemon's step, and the setting of the clock at boot, by the clock after it", async () => {
    expect(jumpsIn(await read([log(entry(29, -25), entry(30, 0, byChrony))]))).toEqual([[30, 25]]);
    expect(jumpsIn(await read([log(entry(-890, -1e6), entry(-880, 0))]))).toEqual([[-880, 1e6]]);
  });

  test('dates a step before a suspend', async () => {
    const resumed = entry(50, 600, { SYSLOG_IDENTIFIER: 'kernel', MESSAGE: 'PM: suspend exit' });
    expect(jumpsIn(await read([log(entry(29, -25), entry(30, 0, byChrony), resumed)]))[0]).toEqual([30, 25]);
  });

  test.each([{}, byChrony])('names a step that stayed wrong as a cause, before the overlap: %j', async (fields) => {
    const observer = scriptedHost('observer').leads('billing', 'a', 0, 35).leads('billing', 'b', 31, 80);
    for (const { event } of observer.records) event.host = `node-${event.tenure.member}`;
    const { findings } = await read([observer.write(), log(entry(29, 0), entry(30, 25, fields), entry(500, 25))]);
    expect(findings[0].overlap.causes).toMatchObject([{ member: 'b', size: 25, before: expect.closeTo(1, 1) }]);
  });

  test('skips and counts odd lines', async () => {
    const odd = [
      ...[null, '', true, [], '-5', '0'].map((__REALTIME_TIMESTAMP) => entry(1, 0, { __REALTIME_TIMESTAMP })),
      entry(1, 0, { __MONOTONIC_TIMESTAMP: null }),
      entry(1, 0, { SYSLOG_IDENTIFIER: { toString: 1 } }),
      '7',
    ];
    const report = await read([log(entry(0, 0), ...odd, entry(2, 0, { SYSLOG_IDENTIFIER: [{ toString: 1 }] }))]);
    expect([jumpsIn(report), report.unseen]).toEqual([[], [expect.stringContaining('9 lines could not be read')]]);
  });
});

test('--output overwrites no source, and writes no HTML under another name', () => {
  const folder = scriptedHost('node-a').start(0).write();
  const [file, link] = [join(folder, '0000000000000001.jsonl'), join(scratchFolder(), 'link.json')];
  symlinkSync(file, link);
  const before = readFileSync(file, 'utf8');
  const refusal = (...args) => {
    const { status, stderr } = spawnSync(process.execPath, ['dist/cli/main.js', 'report', ...args], {
      encoding: 'utf8',
    });
    return `${status} ${stderr}`;
  };
  expect(refusal(folder, '-o', link)).toMatch(/^2 .*one of the report's sources/);
  expect(refusal(folder, '--format=json', '-o', file)).toMatch(/^2 .*name of a journal file/);
  expect(refusal(folder, '-o', join(folder, 'x.pdf'))).toMatch(/^2 .*cannot write .pdf files/);
  expect(readFileSync(file, 'utf8')).toBe(before);
});
