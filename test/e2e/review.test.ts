import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { command, skewwatch, startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { startMember } from '../rig/members.ts';
import { iproute, onlyLoopback, unshare } from '../rig/namespaces.ts';
import { debian } from '../rig/packages.ts';
import { listen, onStop, scratchFile, scratchFolder, start, stopAll } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { election, playOverlap, recordsOf, reportAsJson, startAgent } from '../rig/review.ts';
import { describeWith } from '../rig/suite.ts';

const systemd = debian('systemd');

/** Its own uptime, and so its own epoch, as on another host. */
const bootedEarlier = (seconds) => unshare('--time', `--boottime=${seconds}`);

describeWith(
  [prometheus, libfaketime, iproute, chrony],
  'a report over hosts with their own uptimes and wrong wall clocks',
  () => {
    afterEach(stopAll);

    test("bounds the overlap by Prometheus's scrapes and by asking the daemons, but not by their files alone", async () => {
      const [clockA, clockB] = [fakeClock(3600), fakeClock(-40)];
      const a = await startAgent('a', { env: clockA.env, wrapper: bootedEarlier(5000) });
      const b = await startAgent('b', { env: clockB.env, wrapper: bootedEarlier(90_000) });
      const [c, bystander] = [await startAgent('c'), await startDaemon({ host: 'bystander' })];
      const targets = [a, b, c, bystander].map(({ address }, index) => ({
        address,
        labels: { instance: `node-${index}`, host: 'mine' },
      }));
      const server = await startPrometheus({ targets, rules: [] });
      await server.settle(1);
      clockA.set(3598);
      const truth = await playOverlap(a.member, b.member, 100);
      await server.settle(1);
      await c.stop();

      const expectProof = ({ timeline, findings }, bases) => {
        const proven = timeline.groups[0].overlaps.filter(({ certainty }) => certainty === 'proven');
        expect(proven).toMatchObject([{ stale: 'a', successor: 'b', basis: expect.toBeOneOf(bases) }]);
        expect([proven[0].length.lo <= truth, truth <= proven[0].length.hi]).toEqual([true, true]);
        expect(findings[0].details).toContainEqual(
          expect.stringMatching(/^Likely cause: a's clock (stepped back 2 s|was)/),
        );
      };
      const byPrometheus = await reportAsJson([`--prometheus=${server.url}`, '--election=billing', '--since=1h']);
      expectProof(byPrometheus, ['prometheus', 'live']);
      expect(byPrometheus.timeline.hosts.map(({ host, basis }) => `${host} ${basis}`)).toEqual([
        'node-a prometheus',
        'node-b prometheus',
      ]);
      expect(byPrometheus.unseen[0]).toContain(`The daemon node-c (${c.url}) could not be reached`);
      expectProof(await reportAsJson([a.url, b.url]), ['live']);

      await Promise.all([a.stop('SIGTERM'), b.stop('SIGTERM')]);
      expectProof(await reportAsJson([`--prometheus=${server.url}`, a.storage, b.storage]), ['prometheus']);
      const byFiles = await reportAsJson([a.storage, b.storage]);
      expect(byFiles.findings.map(({ level }) => level)).not.toContain('critical');
      expect(byFiles.findings.flatMap(({ details }) => details).join()).toContain('wall clocks alone');
      expect((await skewwatch(['report', `--prometheus=${server.url}`, '--election=other'])).output).toContain(
        'scraped no skewwatch that watched',
      );
    });

    test("aligns files by the hosts' measured offsets, and finds the last hour though the reader's clock is a day out", async () => {
      const clock = { ntp_servers: [(await startChronyd()).ntp] };
      const a = await startAgent('a', { env: fakeClock(30).env, wrapper: bootedEarlier(5000) }, { clock });
      const b = await startAgent('b', { env: fakeClock(-40).env, wrapper: bootedEarlier(90_000) }, { clock });
      for (const agent of [a, b]) await agent.until(() => agent.value('skewwatch_clock_offset_seconds'));
      const truth = await playOverlap(a.member, b.member, 100);
      const asked = await reportAsJson([a.url, b.url, '--since=1h'], { env: fakeClock(86_400).env });
      expect(asked.findings[0].level).toBe('critical');
      await Promise.all([a.stop('SIGTERM'), b.stop('SIGTERM')]);
      const [overlap] = (await reportAsJson([a.storage, b.storage])).timeline.groups[0].overlaps;
      expect(overlap).toMatchObject({ certainty: 'proven', basis: 'ntp' });
      expect([overlap.length.lo <= truth, truth <= overlap.length.hi]).toEqual([true, true]);
    });

    test('keeps elections of one name in two clusters apart, as the rules do', async () => {
      const [a, b, c] = [await startAgent('a'), await startAgent('b'), await startAgent('c')];
      const labels = [{ cluster: 'prod' }, { cluster: 'prod' }, { cluster: 'test' }];
      const targets = [a, b, c].map(({ address }, index) => ({ address, labels: labels[index] }));
      const server = await startPrometheus({ targets, rules: [] });
      c.member.reply = { leader: true };
      await playOverlap(a.member, b.member, 10);
      await server.settle(1);
      await b.stop('SIGTERM');
      const rivals = async (...flags) => {
        const { timeline } = await reportAsJson([
          `--prometheus=${server.url}`,
          '--election=billing',
          b.storage,
          ...flags,
        ]);
        return timeline.groups
          .filter(({ kind }) => kind === 'election')
          .map(({ name, overlaps }) => [name, [...new Set(overlaps.flatMap((o) => o.members))].sort()]);
      };
      expect(await rivals()).toEqual([
        ['billing (prod)', ['a', 'b']],
        ['billing (test)', []],
      ]);
      expect(await rivals('--group-by=env')).toEqual([['billing', ['a', 'b', 'c']]]);
    });

    test('sends no password to an address that Prometheus has stopped scraping, and names each host that had one', async () => {
      const [kept, gone] = [await startDaemon({ host: 'kept' }), await startDaemon({ host: 'gone' })];
      const storage = scratchFolder();
      const earlier = await startPrometheus({ targets: [kept, gone], rules: [], storage });
      await earlier.settle(1);
      await Promise.all([earlier.stop('SIGTERM'), gone.stop(), kept.stop()]);
      const renamed = await startDaemon({ host: 'renamed' }, { port: kept.port });
      const received = [];
      const stranger = createServer((request, response) => response.end(String(received.push(request.headers))));
      await once(stranger.listen(gone.port, '127.0.0.1'), 'listening');
      onStop(() => stranger.close());
      const server = await startPrometheus({ targets: [renamed], rules: [], storage });
      await server.until(async () => (await server.query('skewwatch_daemon_info{host="renamed"}')).length > 0);
      const login = ['--username=me', `--password-file=${scratchFile('password', 'secret')}`];
      const { timeline } = await reportAsJson([`--prometheus=${server.url}`, ...login]);
      expect(received).toEqual([]);
      expect(timeline.gaps.sort()).toEqual([
        expect.stringMatching(/^The daemon gone .* Prometheus no longer scrapes/),
        expect.stringMatching(/^The daemon kept .* another host's daemon answers there/),
      ]);
    });

    test('says when the alerts fired', async () => {
      const [a, b] = [await startMember('a'), await startMember('b')];
      const daemon = await startDaemon({ elections: [election('billing', a, b)] });
      const server = await startPrometheus({ targets: [daemon] });
      const report = async () =>
        (await skewwatch(['report', `--prometheus=${server.url}`, '--election=billing'])).stdout;
      await server.settle(1);
      expect(await report()).toContain("no record of skewwatch's alerts firing");
      await playOverlap(a, b);
      await server.until(async () => (await server.everFired()).includes('MultipleLeaders'));
      await server.settle(1);
      expect(await report()).toMatch(
        /## Timeline\n[^#]*\| \d{4}-.* or later \| Prometheus \| MultipleLeaders fired for billing \|/,
      );
    });

    test('says what is wrong with Prometheus', async () => {
      const url = `http://127.0.0.1:${await listen(createServer((_, response) => response.writeHead(401).end()))}`;
      expect(await skewwatch(['report', `--prometheus=${url}`])).toMatchObject({
        code: 2,
        output: expect.stringContaining(`Prometheus at ${url}: the server answered HTTP 401`),
      });
    });

    test('asks the local daemon when it is given no source', async () => {
      const script = `"$0" "$1" --storage.path="$2" & until "$0" "$1" report; do sleep 0.2; done; kill $!`;
      const run = start('unshare', [
        ...onlyLoopback().slice(1),
        'sh',
        '-c',
        script,
        process.execPath,
        command,
        scratchFolder(),
      ]);
      await run.exited;
      expect(run.output()).toMatch(/read http:\/\/127\.0\.0\.1:19123\n# Incident report/);
    });
  },
);

describeWith([], 'a journal in trouble', () => {
  afterEach(stopAll);

  /** A daemon whose storage is a small disk of its own. */
  async function onOwnDisk(options, config = {}) {
    const storage = scratchFolder();
    const wrapper = [
      'unshare',
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      `mount -t tmpfs -o ${options} disk "$0" && exec "$@"`,
      storage,
    ];
    const daemon = await startDaemon(config, { storage, wrapper });
    return {
      ...daemon,
      disk: `/proc/${daemon.pid}/root${storage}`,
      writable: () => daemon.value('skewwatch_journal_writable'),
    };
  }

  test('a full disk shows in a metric, stops nothing, and loses nothing once there is room', async () => {
    const member = await startMember('a');
    const daemon = await onOwnDisk('size=512k', { elections: [election('e', member)] });
    await expect.poll(daemon.writable).toBe(1);
    const filler = join(daemon.disk, 'filler');
    expect(() => writeFileSync(filler, Buffer.alloc(1e6))).toThrow('ENOSPC');
    let term = 0;
    await daemon.until(async () => {
      member.reply = { leader: true, term: ++term };
      await daemon.until(async () => (await daemon.value('skewwatch_member_term')) === term);
      return (await daemon.writable()) === 0;
    });
    expect((await reportAsJson([daemon.url])).timeline.groups[0].lanes[0].tenures).toHaveLength(term);

    rmSync(filler);
    await expect.poll(daemon.writable).toBe(1);
    const saved = await reportAsJson([daemon.disk]);
    expect([saved.timeline.groups[0].lanes[0].tenures.length, saved.timeline.gaps]).toEqual([term, []]);
    const records = await recordsOf(daemon);
    expect(new Set(records.map(({ event }) => JSON.stringify(event))).size).toBe(records.length);
  });

  test('a read-only disk shows in a metric and in the log, and the daemon runs', async () => {
    const daemon = await onOwnDisk('ro');
    expect(await daemon.writable()).toBe(0);
    expect(daemon.output()).toContain('cannot write the journal (EROFS)');
  });

  test('the lock holds between containers in which both daemons are process 1, and ends with kill -9', async () => {
    const container = { storage: scratchFolder(), wrapper: unshare('--pid', '--mount-proc', '--kill-child') };
    const first = await startDaemon({}, container);
    const isolated = { ...container, wrapper: [...container.wrapper, '--net'] };
    await expect(startDaemon({}, isolated)).rejects.toThrow('another skewwatch keeps its journal');
    await first.stop('SIGKILL');
    await first.exited;
    expect(await (await startDaemon({}, container)).value('skewwatch_journal_writable')).toBe(1);
  });
});

describeWith([systemd, libfaketime], "a real journald's export", () => {
  test('shows a step of the clock under it', async () => {
    const clock = fakeClock(0);
    const { LD_PRELOAD, ...faketime } = clock.env;
    const script = `
      for folder in /run /var/log; do mount -t tmpfs own $folder; done
      mkdir -p /run/systemd/journal /run/systemd/journald.conf.d
      printf '[Journal]\\nReadKMsg=no\\nAudit=no\\n' > /run/systemd/journald.conf.d/own.conf
      mount --bind "$ID" /etc/machine-id
      LD_PRELOAD="$PRELOAD" "$ROOT/lib/systemd/systemd-journald" >&2 &
      say() { until "$ROOT/bin/journalctl" -q -t "$1" | grep -q .; do echo hello | "$ROOT/usr/bin/systemd-cat" -t "$1" 2>&- || :; sleep 0.2; done; }
      say before; echo -25 > "$FAKETIME_TIMESTAMP_FILE"; sleep 0.1; say after
      "$ROOT/bin/journalctl" -o json; kill $!`;
    const libraries = systemd.env.LD_LIBRARY_PATH.split(':').flatMap((folder) => [folder, join(folder, 'systemd')]);
    const env = {
      PATH: process.env.PATH,
      ...faketime,
      PRELOAD: LD_PRELOAD,
      ROOT: systemd.root,
      LD_LIBRARY_PATH: libraries.join(':'),
      ID: scratchFile('id', `${'ab'.repeat(16)}\n`),
    };
    const flags = unshare('--mount', '--net', '--pid', '--mount-proc', '--kill-child').slice(1);
    const exported = execFileSync('unshare', [...flags, 'sh', '-ec', script], {
      env,
      timeout: 60_000,
      killSignal: 'SIGKILL',
    });
    const stdout = execFileSync(process.execPath, [command, 'report', '-'], { input: exported });
    expect(String(stdout).match(/\| .*clock stepped.*/g)).toEqual([
      expect.stringContaining("clock stepped back 25 s (by the log's timestamps"),
    ]);
  });
});
