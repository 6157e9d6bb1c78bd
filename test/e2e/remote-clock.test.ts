import { expect, it } from 'vitest';
import { startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { redis, startRedis } from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([redis, libfaketime, prometheus], 'clocks read in the replies of Redis', () => {
  it("a master's step alerts once for its host, and an observer's step blames no member", async () => {
    const master = await startRedis({ clock: fakeClock() });
    const replicas = [await startRedis({ replicaOf: master }), await startRedis({ replicaOf: master })];
    const members = [master, ...replicas].map(({ url }, index) => ({ name: `r${index}`, url, host: `db-${index}` }));
    const watching = { elections: [{ name: 'cache', kind: 'redis', members }] };
    const ownClock = fakeClock();
    const observers = await Promise.all([
      startDaemon({ host: 'sound', ...watching, ttl: [{ name: 'cache', kind: 'redis', members }] }),
      startDaemon({ host: 'ahead', ...watching }, { env: ownClock.env }),
    ]);
    // The machine that runs this may itself have just booted.
    const server = await startPrometheus({ targets: observers, thresholds: { clock_boot_grace: 0 } });
    await server.until(async () => (await server.query('skewwatch_member_clock_offset_seconds')).length === 6);

    master.clock.set(-30);
    ownClock.set(7);
    const firing = async () =>
      (await server.firing())
        .filter(({ labels }) => /^Clock(Step|OffsetHigh)$/.test(labels.alertname))
        .map(({ labels }) => `${labels.alertname} ${labels.severity} ${labels.host}`)
        .sort();
    await expect
      .poll(firing, { timeout: 120_000, interval: 1000 })
      .toEqual([
        'ClockOffsetHigh warning ahead',
        'ClockOffsetHigh warning db-0',
        'ClockStep critical db-0',
        'ClockStep warning ahead',
      ]);
  }, 180_000);
});
