import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { command, configText, parseExposition, skewwatch, startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { startMember } from '../rig/members.ts';
import { freePort, scratchFolder, start } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const OFFSET = 'skewwatch_clock_offset_seconds';
const BOUND = 'skewwatch_clock_error_bound_seconds';
const EVENT_SIZE = 'skewwatch_clock_event_size_seconds';
const steps = (metrics) => metrics.all('skewwatch_clock_steps_total').map((sample) => sample.value);

/** The first scrape that has the series. */
const scrapeWith = (daemon, name, labels = {}) =>
  daemon.until(async () => {
    const metrics = await daemon.metrics();
    return metrics.value(name, labels) !== undefined && metrics;
  });

const scrapeInState = (daemon, source, state) => scrapeWith(daemon, 'skewwatch_ntp_source_state', { source, state });

function expectVerdict(metrics, truth) {
  expect(Math.abs(metrics.value(OFFSET) - truth)).toBeLessThanOrEqual(metrics.value(BOUND));
  expect(metrics.value(BOUND)).toBeLessThan(0.4);
}

describeWith([libfaketime], 'clock steps', () => {
  it.concurrent('gives each step its exact size, and calls a stall a stall', async ({ expect }) => {
    const clock = fakeClock();
    const daemon = await startDaemon({}, { env: clock.env });
    const before = await daemon.metrics();
    expect(steps(before)).toEqual([0, 0]);
    expect(before.value('skewwatch_clock_last_step_seconds')).toBeUndefined();
    expect(before.value('skewwatch_clock_step_resolution_seconds')).toBe(1e-9);
    expect(before.value(OFFSET)).toBeUndefined();

    let offset = 0;
    // The kernel does not report libfaketime's steps, so each is on record only after the next poll.
    for (const size of [-2, 40, -0.125, 0.0005]) {
      offset += size;
      clock.set(offset);
      const lastStep = () => daemon.value('skewwatch_clock_last_step_seconds');
      await expect.poll(lastStep, { timeout: 20_000 }).toBeCloseTo(size, 8);
    }
    daemon.signal('SIGSTOP');
    await sleep(1500);
    daemon.signal('SIGCONT');
    const after = await scrapeWith(daemon, 'skewwatch_clock_events_total', { kind: 'stall' });
    expect(steps(after)).toEqual([2, 2]);
    expect(after.all('skewwatch_clock_event_size_seconds', { kind: 'step' })).toHaveLength(4);
  });

  it.concurrent('finds a step taken while it was down, and remembers it after another restart', async () => {
    const clock = fakeClock();
    const options = { env: clock.env, storage: scratchFolder() };
    await (await startDaemon({}, options)).stop('SIGTERM');
    clock.set(-3);
    const second = await startDaemon({}, options);
    expect(steps(await second.metrics())).toEqual([0, 1]);
    await second.stop('SIGTERM');

    const third = await (await startDaemon({}, options)).metrics();
    expect(steps(third)).toEqual([0, 0]);
    expect(third.all('skewwatch_clock_event_size_seconds').map(({ value }) => value)).toEqual([expect.closeTo(-3, 2)]);
  });

  it.concurrent('marks a backward step if a member on this host led, also after a restart', async () => {
    const [clock, member] = [fakeClock(), await startMember('a')];
    const config = { host: 'node-a', elections: [{ name: 'e', kind: 'http', members: [member.config] }] };
    const options = { env: clock.env, storage: scratchFolder() };
    const daemon = await startDaemon(config, options);
    const ledBySize = (metrics) =>
      metrics.all(EVENT_SIZE, { host: 'node-a' }).map(({ value, labels }) => [Math.round(value), labels.led]);
    clock.set(-2);
    await scrapeWith(daemon, EVENT_SIZE);
    member.reply.leader = true;
    await daemon.until(() => daemon.value('skewwatch_is_leader'));
    clock.set(-5);
    await scrapeWith(daemon, EVENT_SIZE, { led: 'true' });
    await daemon.stop('SIGTERM');
    clock.set(-9);
    expect(ledBySize(await (await startDaemon(config, options)).metrics())).toEqual([
      [-2, ''],
      [-3, 'true'],
      [-4, 'true'],
    ]);
  });

  it.concurrent('runs without koffi, at a lower resolution', async () => {
    const root = scratchFolder();
    const project = join(command, '../../..');
    for (const part of ['dist', 'package.json']) cpSync(join(project, part), join(root, part), { recursive: true });
    mkdirSync(join(root, 'node_modules'));
    for (const name of readdirSync(join(project, 'node_modules'))) {
      if (name !== 'koffi') symlinkSync(join(project, 'node_modules', name), join(root, 'node_modules', name));
    }
    const address = `127.0.0.1:${await freePort()}`;
    const clock = fakeClock();
    const config = join(root, 'skewwatch.yml');
    writeFileSync(config, configText({}));
    const flags = [`--config.file=${config}`, `--web.listen-address=${address}`, `--storage.path=${scratchFolder()}`];
    const daemon = start(process.execPath, [join(root, 'dist/cli/main.js'), ...flags], { env: clock.env });
    const metrics = async () => parseExposition(await (await fetch(`http://${address}/metrics`)).text());
    expect((await daemon.until(metrics)).value('skewwatch_clock_step_resolution_seconds')).toBe(0.01);
    clock.set(-2);
    await daemon.until(async () => (await metrics()).value('skewwatch_clock_last_step_seconds'));
    const after = await metrics();
    expect(steps(after)).toEqual([0, 1]);
    expect(after.value('skewwatch_clock_last_step_seconds')).toBeCloseTo(-2, 2);
    expect(after.value('skewwatch_clock_step_notification')).toBe(0);
  });
});

describeWith([chrony, libfaketime], 'offsets from chronyd', () => {
  it.concurrent.each([5, -5])('a reference %d s ahead reads so, directly and through chronyd', async (ahead) => {
    const server = await startChronyd({ clock: fakeClock(ahead) });
    const local = await startChronyd({ servers: [server] });
    const daemon = await startDaemon({ clock: { daemon: local.daemon, ntp_servers: [server.ntp] } });
    await scrapeInState(daemon, server.ntp, 'selected');
    const metrics = await scrapeInState(daemon, 'chrony', 'selected');
    const direct = (name) => metrics.value(`skewwatch_ntp_${name}_seconds`, { source: server.ntp });
    expect(Math.abs(direct('offset') - ahead)).toBeLessThanOrEqual(direct('error_bound'));
    // chronyd's own bound is an estimate, which its first few samples can miss. The verdict takes it on trust.
    expect(metrics.value(OFFSET)).toBeCloseTo(ahead, 1);
    expect(metrics.value(BOUND)).toBeLessThan(0.4);
    const [tracking] = await local.chronyc('tracking');
    const of = (name, labels = {}) => metrics.value(`skewwatch_ntp_${name}`, { source: 'chrony', ...labels });
    expect(of('offset_seconds')).toBeCloseTo(Number(tracking[4]), 0);
    expect(of('sample_age_seconds')).toBeLessThan(60);
    expect(of('stratum')).toBe(Number(tracking[2]));
    expect(of('reference_info', { reference: tracking[1] })).toBe(1);
    expect(of('peer_reach_ratio', { peer: '127.0.0.1' })).toBeGreaterThan(0);
    expect(metrics.value('skewwatch_clock_synchronised')).toBe(1);

    await local.stop();
    const orphaned = await scrapeInState(daemon, 'chrony', 'refused');
    expect(orphaned.value('skewwatch_ntp_offset_seconds', { source: 'chrony' })).toBeUndefined();
  });

  it.concurrent('moves the standing offset by a step at once, with no new request', async () => {
    const server = await startChronyd();
    const clock = fakeClock();
    const daemon = await startDaemon({}, { env: { ...clock.env, SKEWWATCH_NTP_SERVERS: ` ${server.ntp}, ` } });
    expectVerdict(await scrapeWith(daemon, OFFSET), 0);
    clock.set(-2);
    expectVerdict(await daemon.metrics(), 2);
  });

  it.concurrent('exports at most 65 series for a host with an NTP server and one member', async () => {
    const server = await startChronyd();
    const member = await startMember('a', true);
    const elections = [{ name: 'e', kind: 'http', members: [member.config] }];
    const daemon = await startDaemon({ clock: { ntp_servers: [server.ntp] }, elections });
    await daemon.until(() => daemon.value('skewwatch_is_leader'));
    const { samples } = await scrapeInState(daemon, server.ntp, 'selected');
    expect(samples.length, samples.map(({ name }) => name).join(' ')).toBeLessThanOrEqual(65);
  });

  it.concurrent('names a falseticker, and gives no verdict without a majority', async () => {
    const [a, b, liar] = await Promise.all([startChronyd(), startChronyd(), startChronyd({ clock: fakeClock(9) })]);
    const daemon = await startDaemon({ clock: { ntp_servers: [a.ntp, b.ntp, liar.ntp] } });
    expectVerdict(await scrapeInState(daemon, liar.ntp, 'falseticker'), 0);

    daemon.reload({ clock: { ntp_servers: [a.ntp, liar.ntp] } });
    const split = await scrapeInState(daemon, liar.ntp, 'no_majority');
    expect(split.value(OFFSET)).toBeUndefined();
    expect(split.value('skewwatch_clock_sources', { state: 'no_majority' })).toBe(2);

    daemon.reload({ clock: { ntp_servers: [a.ntp, liar.ntp], smearing: [liar.ntp] } });
    expectVerdict(await scrapeInState(daemon, liar.ntp, 'other_timescale'), 0);
  });

  it.concurrent('takes no offset from a chronyd in local mode, or from an unsynchronised one', async () => {
    const [local, adrift] = await Promise.all([startChronyd(), startChronyd({ synced: false })]);
    const daemon = await startDaemon({ clock: { daemon: local.daemon, ntp_servers: [adrift.ntp] } });
    await scrapeInState(daemon, adrift.ntp, 'unsynchronised');
    const metrics = await scrapeInState(daemon, 'chrony', 'local_clock');
    expect(metrics.value('skewwatch_probe_failures_total', { probe: 'ntp', reason: 'unsynchronised' })).toBe(1);
    expect([...metrics.all(OFFSET), ...metrics.all('skewwatch_ntp_offset_seconds')]).toEqual([]);
    expect(metrics.value('skewwatch_clock_synchronised')).toBe(0);

    daemon.reload({ clock: { daemon: adrift.daemon } });
    expect((await scrapeInState(daemon, 'chrony', 'unsynchronised')).value(OFFSET)).toBeUndefined();
  });

  it.concurrent('reads a server that is past 2036', async () => {
    const ahead = 15 * 365 * 86_400;
    const server = await startChronyd({ clock: fakeClock(ahead) });
    expectVerdict(await scrapeWith(await startDaemon({ clock: { ntp_servers: [server.ntp] } }), OFFSET), ahead);
  });

  it.concurrent('refuses a bad SKEWWATCH_NTP_SERVERS', async () => {
    const { code, output } = await skewwatch(['--config.check'], { env: { SKEWWATCH_NTP_SERVERS: 'a,ntp://b' } });
    expect(code).not.toBe(0);
    expect(output).toContain('SKEWWATCH_NTP_SERVERS: entry 2: expected a host or host:port');
  });
});
