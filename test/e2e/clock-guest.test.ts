import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, it } from 'vitest';
import { startChronyd } from '../rig/chrony.ts';
import { parseExposition } from '../rig/daemon.ts';
import { guestBundles, HOST, startGuest } from '../rig/guest.ts';
import { until } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const NOBODY = 65_534;
const DAY = 86_400;
/** adjtimex(2). */
const ADJ = { maxError: 0x4, status: 0x10, tai: 0x80, tick: 0x4000 };
const STA_INS = 0x10;

const toMicrosecond = (size) => expect.closeTo(size, 6);
const change = (before, after, clock) => Number(BigInt(after[clock]) - BigInt(before[clock])) / 1e9;

// The tests share one guest, and run in order.
describeWith(guestBundles, "a real kernel's clock, watched without privileges", () => {
  let guest;
  let servers;
  let watcher;
  let seen = 0;

  const metrics = async () => parseExposition(await (await fetch(`${guest.url}/metrics`)).text());
  const value = async (name, labels = {}) => (await metrics()).value(`skewwatch_${name}`, labels);

  async function startWatcher(...extra) {
    const flags = ['--web.listen-address=0.0.0.0:19123', '--storage.path=/tmp/journal', ...extra];
    const command = ['/bin/node', '/app/dist/cli/main.js', ...flags];
    await guest.order('run', ': > /tmp/log');
    watcher = await guest.order('spawn', { command, log: '/tmp/log', uid: NOBODY, gid: NOBODY });
    const wait = `until grep -q listening /tmp/log || grep -q zombie /proc/${watcher}/status; do sleep 1; done`;
    expect(await guest.order('run', `${wait}; cat /tmp/log`)).toContain('listening');
  }

  /** The clock events in the journal since the last call. The emulator's own stalls are left out. */
  async function newEvents() {
    await metrics();
    const events = [];
    for (let more = true; more;) {
      const page = await (await fetch(`${guest.url}/api/v1/events?after=${seen}`)).json();
      events.push(...page.records.map((record) => record.event));
      seen = page.records.at(-1)?.seq ?? seen;
      more = page.more;
    }
    return events.filter(
      ({ type, ongoing }) => ['step', 'leap', 'suspend', 'freeze', 'slew'].includes(type) && !ongoing,
    );
  }

  async function eventsUntil(done) {
    const events = [];
    await until(async () => events.push(...(await newEvents())) && done(events));
    return events.map(({ type, size }) => [type, size]);
  }
  const nextEvents = (count) => eventsUntil((events) => events.length >= count);
  const step = (...sizes) => guest.order('steps', { sizes, watcher });

  beforeAll(async () => {
    [guest, ...servers] = await Promise.all([startGuest(), startChronyd(), startChronyd()]);
    const clock = { ntp_servers: servers.map(({ port }) => `${HOST}:${port}`), ntp_interval: '15s' };
    await guest.order('run', `echo '${JSON.stringify({ clock })}' > /etc/skewwatch.yml`);
    await startWatcher('--config.file=/etc/skewwatch.yml');
    await until(async () => (await value('clock_sources', { state: 'selected' })) === 2);
  });

  it('claims nothing about a clock that no daemon keeps', async () => {
    expect(await guest.order('run', `grep CapEff /proc/${watcher}/status`)).toMatch(/\s0+$/m);
    expect(await value('clock_step_notification')).toBe(1);
    expect(await value('kernel_synchronised')).toBe(0);
    expect(await value('kernel_max_error_seconds')).toBe(16);
    expect(await value('clock_synchronised')).toBeUndefined();
    expect(await newEvents()).toEqual([]);
  });

  it('sizes a freeze by its NTP servers', async () => {
    const bound = await value('clock_error_bound_seconds');
    const start = performance.now();
    await guest.control('stop', 'paused');
    const stopped = performance.now();
    await sleep(4000);
    const least = (performance.now() - stopped) / 1000;
    await guest.control('cont', 'running');
    const most = (performance.now() - start) / 1000;
    const [[type, size], ...others] = await nextEvents(1);
    const slack = 2 * bound + (await value('clock_error_bound_seconds')) + 0.1;
    expect([type, others]).toEqual(['freeze', []]);
    expect(size).toBeGreaterThan(least - slack);
    expect(size).toBeLessThan(most + slack);
  });

  it('records every step from 1 µs to an hour, both halves of a cancelling pair too', async () => {
    const sizes = [1e-6, 1e-3, 0.1, 1, 40, 3600].flatMap((size) => [-size, size]).concat(2, -2);
    await step(...sizes);
    expect(await nextEvents(sizes.length)).toEqual(sizes.map((size) => ['step', toMicrosecond(size)]));
    expect((await metrics()).all('skewwatch_clock_steps_total').map((sample) => sample.value)).toEqual([7, 7]);
    expect(await value('clock_cancelled_steps_total')).toBe(0);
  });

  it('tells of a pair that cancelled out while it was stopped, and of the stall', async () => {
    const stalls = (await value('clock_events_total', { kind: 'stall' })) ?? 0;
    await sleep(1500);
    await guest.order('run', `kill -STOP ${watcher}`);
    await guest.order('steps', { sizes: [-2, 2] });
    await guest.order('run', `sleep 2; kill -CONT ${watcher}`);
    await expect.poll(() => value('clock_cancelled_steps_total')).toBe(1);
    expect(await value('clock_events_total', { kind: 'stall' })).toBeGreaterThan(stalls);
    expect(await newEvents()).toEqual([]);
  });

  it('tells a leap second from a step', async () => {
    const { wall } = await guest.order('clocks');
    const toEvening = DAY - (Math.floor(wall) % DAY) - 600;
    await step(toEvening);
    const announce = () =>
      guest.order('adjust', { modes: ADJ.status | ADJ.maxError | ADJ.tai, status: STA_INS, maxError: 0, constant: 37 });
    await announce();
    await expect.poll(() => value('kernel_leap_pending_seconds')).toBe(1);
    expect(await value('kernel_tai_offset_seconds')).toBe(37);
    const toMidnight = DAY - (Math.floor((await guest.order('clocks')).wall) % DAY) - 8;
    await step(toMidnight);
    // A step makes the kernel forget the date of the leap.
    await guest.order('adjust', { modes: ADJ.status, status: 0 });
    await guest.order('run', 'sleep 1.1');
    await announce();
    expect(await nextEvents(3)).toEqual([
      ['step', toEvening],
      ['step', toMidnight],
      ['leap', -1],
    ]);
    await expect.poll(() => value('kernel_tai_offset_seconds')).toBe(38);
    expect(await value('kernel_leap_pending_seconds')).toBe(0);
    await step(1 - toEvening - toMidnight);
    await nextEvents(1);
  });

  it.each([1, -1])('measures a fast slew of sign %d, and calls it no step', async (sign) => {
    const before = await guest.order('clocks');
    await guest.order('adjust', { modes: ADJ.tick, tick: 10_000 + sign * 500 });
    await expect.poll(() => value('kernel_frequency_ratio')).toBeCloseTo(sign * 0.05, 6);
    await expect.poll(() => value('clock_slew_ratio')).toBeCloseTo(sign * 0.05, 3);
    await guest.order('run', 'sleep 1');
    await guest.order('adjust', { modes: ADJ.tick, tick: 10_000 });
    const slewed = change(before, await guest.order('clocks'), 'slewed');
    expect(await nextEvents(1)).toEqual([['slew', expect.closeTo(slewed, 2)]]);
  });

  it('finds a chronyd that starts later, sizes its makestep, and notices its death', async () => {
    await step(-60);
    await nextEvents(1);
    const lines = [
      `server ${HOST} port ${servers[0].port} iburst minpoll 0 maxpoll 0`,
      'maxslewrate 200',
      'maxdrift 200',
    ];
    const chronyd = await guest.order('spawn', {
      command: ['/bin/chronyd', '-d', '-u', 'root', ...lines],
      log: '/tmp/chronyd.log',
    });
    await expect.poll(() => value('ntp_offset_seconds', { source: 'chrony' })).toBeGreaterThan(55);
    expect(await value('clock_synchronised')).toBe(1);

    const before = await guest.order('clocks');
    await guest.order('run', 'chronyc makestep');
    const stepped = change(before, await guest.order('clocks'), 'stepped');
    expect(await nextEvents(1)).toEqual([['step', toMicrosecond(stepped)]]);
    expect(stepped).toBeCloseTo(
      Number(/stepped by (\S+)/.exec(await guest.order('run', 'cat /tmp/chronyd.log'))[1]),
      0,
    );
    expect(Math.abs(await value('ntp_offset_seconds', { source: 'chrony' }))).toBeLessThan(1);

    await guest.order('run', `kill -9 ${chronyd}`);
    await expect.poll(() => value('clock_synchronised')).toBe(0);
  });

  it('tells a suspend from a step', async () => {
    const before = await guest.order('clocks');
    const asleep = guest.order('run', 'echo mem > /sys/power/state');
    await guest.control('info status', 'suspended');
    await sleep(3000);
    await guest.control('system_wakeup', 'running');
    await asleep;
    const slept = change(before, await guest.order('clocks'), 'stepped');
    expect(slept).toBeGreaterThan(1);
    expect(await nextEvents(1)).toEqual([['suspend', expect.closeTo(slept, 3)]]);
  });

  it('keeps the sum of a storm of steps, in a bounded number of records', async () => {
    const start = performance.now();
    await guest.order('storm', { count: 30_000, size: 1e-5 });
    const total = (events) => events.reduce((sum, { size }) => sum + size, 0);
    const events = await eventsUntil((found) => Math.abs(total(found) - 0.3) < 1e-6);
    expect(events.length).toBeLessThan(1000 + (20 * (performance.now() - start)) / 1000);
    await step(-0.5);
    expect(await nextEvents(1)).toEqual([['step', -0.5]]);
  });

  it('finds a step that was taken while it was down', async () => {
    await guest.order('run', `kill -9 ${watcher}`);
    await guest.order('steps', { sizes: [-2.5] });
    await startWatcher();
    expect(await nextEvents(1)).toEqual([['step', expect.closeTo(-2.5, 2)]]);
  });
});
