import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterEach, describe, expect, it } from 'vitest';
import { atLeast, atMost } from '../../src/findings/words.ts';
import { Evidence } from '../../src/fleet/evidence.ts';
import { JournalReader } from '../../src/fleet/journal-reader.ts';
import { merge } from '../../src/fleet/merge.ts';
import { reportOn } from '../../src/report/findings.ts';
import { gather } from '../../src/report/gather.ts';
import { markdown } from '../../src/report/markdown.ts';
import { leaseIncident, scriptedHost, T0 } from '../rig/journals.ts';
import { scratchFile, scratchFolder, stopAll } from '../rig/processes.ts';

afterEach(stopAll);

const read = (sources, options = {}) => gather({ sources, access: {}, timeout: 10, progress() {}, ...options });
const reportOf = (hosts, options = {}) =>
  read(
    hosts.map((host) => host.write()),
    options,
  );
const overlapsOf = ({ timeline }) => timeline.groups.flatMap(({ overlaps }) => overlaps);
const laneOf = ({ timeline }, name) => timeline.groups.flatMap(({ lanes }) => lanes).find((lane) => lane.name === name);
const MEASURED = { errorBound: 0.005 };

/** Scripted hosts, each with scrapes given as [the second, the uptime then, how long it took]. */
function scraped(...hosts) {
  const evidence = new Evidence();
  for (const [{ records }, scrapes] of hosts) {
    const reader = new JournalReader(evidence);
    for (const record of records) reader.add(record);
    reader.finish();
    for (const [second, at, took = 0.002] of scrapes) {
      evidence.base(records[0].epoch).anchor('prometheus', { at, lo: T0 + second - at - took, hi: T0 + second - at });
    }
  }
  return reportOn(merge(evidence));
}

describe('the finding', () => {
  it("tells the lease incident from two hosts' files, though one wall clock is 40 s out", async () => {
    const { findings } = await reportOf(leaseIncident(MEASURED, { ...MEASURED, ahead: -40 }));
    expect(findings[0]).toMatchObject({
      level: 'critical',
      headline: 'In billing, a and b both led for at least 969 ms and at most 1.04 s.',
      details: [
        'At 2026-03-01 14:00:31 UTC, b (on node-b) claimed the lead while a (on node-a) had led for 31 s.',
        'It is over: both were last seen leading at 2026-03-01 14:00:31 UTC.',
        'a has since given way, and b went on.',
        "Likely cause: a's clock stepped back 2 s, 15 s before the overlap began.",
        "Also: b's clock was 40 s behind a's.",
        expect.stringContaining('offsets measured against time sources'),
      ],
    });
  });

  it('calls nothing proven that rests on wall clocks', async () => {
    const report = await reportOf(leaseIncident());
    expect(overlapsOf(report)).toMatchObject([{ certainty: 'apparent', basis: 'wall' }]);
    expect(report.findings[0]).toMatchObject({
      level: 'warning',
      headline: expect.stringContaining('seem to have both led'),
    });
  });

  it("turns a proof into a doubt when the hosts' alignment is too loose", async () => {
    const report = await reportOf(leaseIncident({ errorBound: 3 }, MEASURED));
    expect(overlapsOf(report)).toMatchObject([
      { certainty: 'possible', length: { lo: 0, hi: expect.closeTo(4.025, 2) } },
    ]);
    expect(report.findings.map(({ headline }) => headline)).toContain(
      'No two leaders were proven in billing, but not all could be seen.',
    );
  });

  it('needs no alignment for daemons that share a boot', async () => {
    const boot = { epoch: 'one', booted: -100 };
    const report = await reportOf(leaseIncident(boot, { ...boot, ahead: 25 }));
    expect(overlapsOf(report)).toMatchObject([
      { certainty: 'proven', basis: 'uptime', length: { lo: expect.closeTo(0.98, 6) } },
    ]);
  });

  it('counts an overlap once however many saw it', async () => {
    const central = scriptedHost('observer')
      .start(-60)
      .leads('billing', 'a', 0, 32, { edgeError: 0.2 })
      .leads('billing', 'b', 31, 80, { edgeError: 0.2 });
    const agents = leaseIncident(MEASURED, MEASURED);
    const report = await reportOf([central, ...agents, agents[0]]);
    expect(overlapsOf(report).filter(({ certainty }) => certainty === 'proven')).toMatchObject([
      { length: { lo: expect.closeTo(0.97, 2) } },
    ]);
    expect(laneOf(report, 'node-a').marks.filter(({ type }) => type === 'step')).toHaveLength(1);
  });

  it("bounds an overlap by the tenures, and by a daemon's own proof only when they have left the journal", async () => {
    const host = scriptedHost('h');
    const overlap = {
      stale: 'a',
      successor: 'b',
      since: host.up(31.01),
      proven: true,
      length: { lo: 0.981, hi: 0.99 },
      ongoing: false,
      fenced: false,
    };
    host.start(0).add(32, { type: 'overlap', election: 'e', overlap });
    expect(overlapsOf(await reportOf([host]))).toMatchObject([{ length: overlap.length }]);
    host.leads('e', 'a', 0, 32).leads('e', 'b', 31, 80);
    expect(overlapsOf(await reportOf([host]))).toMatchObject([{ length: { hi: expect.closeTo(1.02, 6) } }]);
  });

  it('does not call a fenced overlap a split brain', async () => {
    const host = scriptedHost('h')
      .leads('etcd', 'a', 0, 32, { fenced: true, term: 1 })
      .leads('etcd', 'b', 31, 80, { fenced: true, term: 2 });
    const [finding] = (await reportOf([host])).findings;
    expect([finding.level, finding.details.at(-1)]).toEqual(['warning', expect.stringContaining('no split brain')]);
  });

  it('bounds an overlap in which a journal breaks off by the end of the other, if that was seen', async () => {
    const a = scriptedHost('node-a', MEASURED).leads('billing', 'a', 0, 40, { open: true });
    const [finding] = (await reportOf([a, leaseIncident({}, MEASURED)[1]])).findings;
    expect(finding.headline).toBe('In billing, a and b both led for at least 8.96 s and at most 49.1 s.');
    const b = scriptedHost('node-b', MEASURED).leads('billing', 'b', 31, 80, { open: true }).start(-60);
    expect((await reportOf([a, b])).findings[0].headline).toMatch(/at least 8.96 s, with no end seen/);
  });

  it('gives no all-clear when the leader went out of view', async () => {
    const a = scriptedHost('node-a', MEASURED)
      .start(-60)
      .leads('billing', 'a', 0, 20, { open: true })
      .start(70)
      .add(90, { type: 'stop' });
    const { findings, unseen } = await reportOf([a, leaseIncident({}, MEASURED)[1]]);
    expect(findings).toMatchObject([
      {
        level: 'warning',
        details: ['billing/a went out of view while leading.', expect.stringContaining('for 100 s of these 2.5 min')],
      },
    ]);
    expect(unseen[0]).toMatch(/billing\/a .* for 50 s from 2026-03-01 14:00:20 UTC: the journal of node-a breaks off/);
  });

  const healthy = (expectedMembers = 2) =>
    ['a', 'b'].map((member, turn) =>
      scriptedHost(`node-${member}`, MEASURED)
        .start(-60)
        .add(-60, { type: 'member', election: 'billing', member, expectedMembers })
        .leads('billing', member, turn * 30, turn * 30 + 30),
    );

  it('says what an all-clear covers, and takes no step-down at the end of a copied journal for a loss', async () => {
    expect((await reportOf(healthy())).findings).toMatchObject([
      {
        level: 'ok',
        headline: 'No two leaders were seen in billing.',
        details: [
          expect.stringMatching(
            /^2 members were all in view for 90 s of these 2 min, with 1 handover, none with room for/,
          ),
        ],
      },
    ]);
  });

  it('gives no all-clear for two of three expected members, or for a window with nothing in it', async () => {
    const [short] = (await reportOf(healthy(3))).findings;
    expect([short.level, short.details[0]]).toEqual([
      'warning',
      expect.stringContaining('Only 2 of 3 expected members'),
    ]);
    const empty = await reportOf(healthy(), { since: { at: T0 - 900 }, until: { at: T0 - 800 } });
    expect(empty.findings).toMatchObject([
      { level: 'warning', details: expect.arrayContaining(['At no time were all members in view.']) },
    ]);
  });

  it('finds no blind spot in a time that another copy of the journal covers', async () => {
    const [whole, part] = [healthy()[0].add(90, { type: 'stop' }), healthy()[0]];
    expect(laneOf(await reportOf([whole, part]), 'a').blind).toEqual([]);
  });

  it('allows for a known step where only wall clocks align the hosts', async () => {
    expect(overlapsOf(await reportOf(leaseIncident()))[0].length.hi).toBeGreaterThan(3);
  });

  it('keeps two tenures apart that have one serial', async () => {
    const host = scriptedHost('h')
      .leads('e', 'a', 0, 10, { serial: 1 })
      .leads('e', 'b', 9, 20)
      .leads('e', 'a', 500, 600, { serial: 1 });
    expect(overlapsOf(await reportOf([host]))).toMatchObject([{ certainty: 'proven', stale: 'a' }]);
  });

  it('keeps to the window and the election, but looks further back for the step', async () => {
    const hosts = leaseIncident(MEASURED, MEASURED);
    hosts[0].leads('billing2', 'x', 0, 50);
    const report = await reportOf(hosts, { election: 'billing', since: { at: T0 + 25 } });
    expect(report.timeline.groups.map(({ name }) => name)).toEqual(['billing', 'Host clocks']);
    expect(report.findings[0].details[3]).toContain('stepped back 2 s');
    expect(overlapsOf(await reportOf(hosts, { since: { at: T0 + 40 } }))).toEqual([]);
    expect(overlapsOf(await reportOf(hosts, { until: { at: T0 + 30 } }))).toEqual([]);
    await expect(reportOf(hosts, { election: 'biling' })).rejects.toThrow('They have: billing and billing2');
  });

  it('gives no all-clear for a time that the journals do not cover', async () => {
    const hosts = leaseIncident(MEASURED, MEASURED);
    await expect(reportOf(hosts, { since: { at: T0 + 1000 } })).rejects.toThrow('all that was read is older');
    const { findings } = await reportOf(hosts, { since: { at: T0 - 3600 }, until: { at: T0 + 10 } });
    expect(findings).toMatchObject([
      {
        level: 'warning',
        details: [
          'billing/a and billing/b could not be seen for part of this time.',
          expect.stringContaining('for 70 s of these 60.2 min'),
        ],
      },
    ]);
  });

  it('says when a journal left events out', async () => {
    const host = scriptedHost('h').step(0, 1).step(1000, 1);
    host.records[0].dropped = 7;
    expect((await reportOf([host])).unseen).toEqual(['The journal of h left out 7 events.']);
    expect((await reportOf([host], { since: { at: T0 + 500 } })).unseen).toEqual([]);
  });

  it('rounds bounds outward', () => {
    const bounds = (seconds) => [atLeast({ lo: seconds }), atMost({ hi: seconds })];
    expect([0.9996, 1, 1.004, 150.1].map(bounds)).toEqual([
      ['999 ms', '1 s'],
      ['1 s', '1 s'],
      ['1 s', '1.01 s'],
      ['2.5 min', '2.51 min'],
    ]);
  });
});

describe('alignment', () => {
  it('does not take a frozen host for a second leader', () => {
    // a is frozen from second 20 to 80. Its uptime stands still, and the later scrape alone would place its end at 80.
    const a = scriptedHost('node-a', { booted: 0 }).leads('e', 'a', 1, 20);
    const b = scriptedHost('node-b', { booted: 0 }).leads('e', 'b', 31, 200);
    const report = scraped(
      [
        a,
        [
          [0, 0],
          [15, 15],
          [81, 21],
        ],
      ],
      [
        b,
        [
          [30, 30],
          [45, 45],
        ],
      ],
    );
    expect(overlapsOf(report)).toMatchObject([{ certainty: 'possible' }]);
  });

  it.each([
    ['recorded', (a) => ({ type: 'freeze', since: a.up(10), size: 60 })],
    ['that shows only in a later offset', () => ({ type: 'stall', size: 1 })],
  ])('does not trust an offset that was measured before a freeze %s', async (_, event) => {
    // a is frozen from second 20 to 80, and its sources are next asked at 100. Its script is in its own seconds.
    const thawed = async (from, to) => {
      const a = scriptedHost('node-a', MEASURED).start(0).leads('e', 'a', from, to);
      a.add(40, event(a)).records.at(-1).offset = 60;
      const b = scriptedHost('node-b', MEASURED).start(0).leads('e', 'b', 24, 84);
      return overlapsOf(await reportOf([a, b])).map(({ certainty }) => certainty);
    };
    expect(await thawed(25, 35), 'a led from 85, after b').toEqual(['possible']);
    expect(await thawed(1, 21), 'a led until 81, beside b').toEqual(['possible']);
  });

  it('keeps the proof by offsets through a slew that moves them', async () => {
    const [a, b] = leaseIncident(MEASURED, MEASURED);
    a.add(70, { type: 'slew', since: a.up(40), size: -2 });
    for (const record of a.records.slice(-2)) record.offset = 2;
    expect(overlapsOf(await reportOf([a, b]))).toMatchObject([{ certainty: 'proven' }]);
  });

  it('prefers scrapes to a time source that is wrong, either way', () => {
    const wronglyMeasured = (aEnds, error) => {
      const a = scriptedHost('node-a', { booted: 0, zero: T0 + error, ...MEASURED }).leads('e', 'a', 1, aEnds);
      const b = scriptedHost('node-b', { booted: 0, ...MEASURED }).leads('e', 'b', 31, 60);
      const scrapes = [0, 15, 30, 45].map((second) => [second, second, 0.1]);
      return overlapsOf(scraped([a, scrapes], [b, scrapes])).map(({ certainty, basis }) => [certainty, basis]);
    };
    expect(wronglyMeasured(30, 5)).toEqual([]);
    expect(wronglyMeasured(32, -5)).toEqual([['proven', 'prometheus']]);
  });

  it('always brackets the true overlap, and proves any that is clear of the doubt', async () => {
    const number = (min, max) => fc.double({ min, max, noNaN: true });
    const host = fc.record({
      booted: number(-1e6, -100),
      ahead: number(-1e4, 1e4),
      rate: number(-400e-6, 400e-6),
      took: number(0.001, 0.1),
      phase: number(0, 15),
      last: number(20, 100),
    });
    await fc.assert(
      fc.property(host, host, number(-1, 1), (first, second, truth) => {
        const watched = (name, { booted, ahead, rate, took, phase, last }, from, to) => {
          const own = (instant) => instant * (1 + rate);
          const script = scriptedHost(name, { booted, ahead }).leads('e', name, own(from), own(to));
          const seconds = [0, 15, 30, 45, 60].map((beat) => beat + phase).filter((instant) => instant < last);
          return [script, seconds.map((instant) => [instant, script.up(own(instant - took / 2)), took])];
        };
        const [overlap] = overlapsOf(scraped(watched('a', first, 0, 31 + truth), watched('b', second, 31, 70)));
        expect(overlap?.length.lo ?? 0).toBeLessThanOrEqual(Math.max(0, truth));
        expect(overlap?.length.hi ?? 0).toBeGreaterThanOrEqual(truth);
        if (truth <= 0 || truth > 0.2) expect(overlap?.certainty === 'proven').toBe(truth > 0);
      }),
      { seed: 8, numRuns: 500 },
    );
  });
});

describe('files', () => {
  it('reads on past damage, and says so', async () => {
    const folders = leaseIncident(MEASURED, MEASURED).map((host) => host.write());
    const file = join(folders[0], readdirSync(folders[0])[0]);
    appendFileSync(file, '{"format":2}\n{"format":1,"crc":"00');
    const { findings, unseen } = await read([file, folders[1]]);
    expect(findings[0].level).toBe('critical');
    expect(unseen.slice(0, 2)).toEqual([
      expect.stringContaining('1 damaged line'),
      expect.stringContaining('1 line of a later format'),
    ]);
  });

  it('reads a file that was copied through a terminal', async () => {
    const folder = scriptedHost('h').step(0, 1).step(1, 3).write();
    const copy = readFileSync(join(folder, readdirSync(folder)[0]), 'utf8').replaceAll('\n', '\r\n');
    const report = await read([scratchFile('copy.jsonl', copy)]);
    expect([laneOf(report, 'h').marks.length, report.timeline.gaps]).toEqual([2, []]);
  });

  it('passes over an event of a later release', async () => {
    const report = await reportOf([scriptedHost('h').add(0, { type: 'comet' }).step(1, 3)]);
    expect(laneOf(report, 'h').marks).toMatchObject([{ type: 'step' }]);
  });

  it('refuses what is no journal', async () => {
    await expect(read([scratchFile('syslog', 'Mar  1 14:00:00 db-1 cron: hello\n')])).rejects.toThrow(
      'neither a skewwatch journal',
    );
    await expect(read(['db-1:19123'])).rejects.toThrow('starts with http://');
  });
});

describe('journalctl -o json', () => {
  const entry = (second, ahead, MESSAGE = 'tick', SYSLOG_IDENTIFIER = 'cron', _BOOT_ID = 'boot1') =>
    JSON.stringify({
      __REALTIME_TIMESTAMP: String(Math.round((T0 + second + ahead) * 1e6)),
      __MONOTONIC_TIMESTAMP: String(Math.round((second + 900) * 1e6)),
      _BOOT_ID,
      _HOSTNAME: 'node-a',
      SYSLOG_IDENTIFIER,
      MESSAGE,
    });
  const exported = (...entries) => scratchFile('node-a.json', `${entries.join('\n')}\n`);
  const jumps = async (...entries) =>
    laneOf(await read([exported(...entries)]), 'node-a').marks.map(({ text }) => text);

  it('finds a step in the timestamps, and not in their jitter or in a reboot', async () => {
    const rebooted = entry(-890, 1000, [255, 0], 'kernel', 'boot2');
    expect(await jumps(entry(0, 2), entry(1, 2.003), entry(10, 2), entry(20, 0, null), rebooted)).toEqual([
      "clock stepped back 2 s (by the log's timestamps, at most 10 s earlier)",
    ]);
  });

  it.each([
    ['chronyd', ['System clock wrong by -2.000000 seconds', 'System clock was stepped by -2.000000 seconds']],
    ['ntpd', ['0.0.0.0 061c 0c clock_step -2.000000 s']],
    ['ntpd', ['CLOCK: time stepped by -2.000000', 'PROTO: 0.0.0.0 c41c 0c clock_step -2.000000 s']],
    ['ntpdate', ['step time server 192.0.2.1 offset -2.000000 sec']],
    ['ntp-daemon', ['Jumped offset by -2000ms']],
  ])("tells %s's step once: %j", async (writer, messages) => {
    const lines = messages.map((message, index) => entry(16 + index / 1000, 0, message, writer));
    expect(await jumps(...lines)).toEqual([`clock stepped back 2 s (by ${writer})`]);
    expect(await jumps(entry(0, 2), ...lines)).toEqual([`clock stepped back 2 s (by ${writer})`]);
  });

  it("takes neither a slew, a suspend nor another program's words for a step", async () => {
    expect(
      await jumps(
        entry(0, 0, 'System clock wrong by 62.300148 seconds', 'chronyd'),
        entry(1, 0, 'Invalid user System clock was stepped by -9.0 seconds', 'sshd'),
        entry(2, 0, 'PM: suspend entry (deep)', 'kernel'),
        entry(3, 600, 'PM: suspend exit', 'kernel'),
      ),
    ).toEqual(['was suspended for 10 min']);
  });

  it('explains an overlap on a host that had no skewwatch', async () => {
    const observer = scriptedHost('observer').leads('billing', 'a', 0, 32).leads('billing', 'b', 31, 80);
    for (const { event } of observer.records) event.host = `node-${event.tenure.member}`;
    const folder = observer.write();
    expect((await read([folder])).findings[0].details[3]).toBe(
      "a's clock was not watched: nothing was read from node-a.",
    );
    const log = exported(
      entry(0, 2),
      entry(16, 0, 'System clock was stepped by -2.000000 seconds', 'chronyd'),
      entry(99, 0),
    );
    expect((await read([folder, log])).findings[0].details[3]).toBe(
      "Likely cause: a's clock stepped back 2 s (by chronyd), 15 s before the overlap began.",
    );
  });
});

it('keeps names as text in Markdown', async () => {
  const name = '<img src=x>|[a](http://x)\n# \u001b[2J';
  const text = markdown(await reportOf([scriptedHost(name).leads('e', name, 0, 32).leads('e', 'b', 31, 80)]));
  expect(text).toContain(String.raw`\<img src=x\>\|\[a\](http\://x) \#  \[2J`);
  expect(text).not.toMatch(/[^\\]<img/);
});

it('keeps names as text in the terminal', async () => {
  const host = scriptedHost('h').leads('e\u001b[2J', 'a', 0, 32);
  await expect(reportOf([host], { election: 'other' })).rejects.toThrow('They have: e [2J');
  const lines = [];
  await read([host.write(join(scratchFolder(), '\u001b[2J'))], { progress: (line) => lines.push(line) });
  expect(lines).toEqual([expect.stringMatching(/\/ \[2J$/)]);
});

it('counts a canary that is still overdue once, at its present size', () => {
  const evidence = new Evidence();
  const reader = new JournalReader(evidence);
  const stamp = (uptime) => ({ host: 'db', epoch: 'boot', uptime, wall: T0 + uptime });
  for (const [at, late] of [
    [100, 5],
    [202, 2],
  ]) {
    const about = { store: 'cache', member: 'eu', direction: 'late', skew: { lo: late, hi: late } };
    reader.add({ ...stamp(at), event: { type: 'violation', at, ...about } });
  }
  const ttl = [{ name: 'cache', members: [{ name: 'eu', direction: 'late', overdue: 40 }] }];
  reader.finish({ sent: T0 + 240, received: T0 + 240, value: { ...stamp(240), elections: [], ttl, probes: [] } });
  const { details } = reportOn(merge(evidence)).findings.find(({ code }) => code === 'expiry_contract');
  expect(details).toEqual([expect.stringMatching(/40 s.*the worst of 2 violations/)]);
});
