import { globSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { chrony, startChronyd, startTimeDaemon } from '../rig/chrony.ts';
import { command, parseExposition } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { busybox, startNamespace } from '../rig/namespace.ts';
import { debian, debianTesting } from '../rig/packages.ts';
import { scratchFile, scratchFolder } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const ntpsec = debian('ntpsec');
/** It needs a newer libc than the machine's, so it comes with all its libraries and runs through their loader. */
const newNtpsec = debianTesting('ntpsec', 'libc6', 'libssl3t64', 'libcap2', 'libbsd0', 'libmd0', 'zlib1g', 'libzstd1');
const systemd = debian('systemd-timesyncd', 'systemd', 'dbus-daemon');
const systemdEnv = {
  LD_LIBRARY_PATH: `${systemd.env.LD_LIBRARY_PATH}:${systemd.env.LD_LIBRARY_PATH.split(':')[0]}/systemd`,
  PATH: `${join(systemd.root, 'usr/bin')}:${process.env.PATH}`,
};
const REFERENCE = '192.0.2.1';
const OWN_ADDRESS = '192.0.2.2';

/** A host on which skewwatch runs with no config, before any time daemon has started. */
async function startHost(env = {}) {
  const place = await startNamespace();
  // ntpd takes no server in 127.0.0.0/8.
  const ip = (words) => place.run(busybox.bin('busybox'), ['ip', ...words.split(' ')]);
  for (const address of [REFERENCE, OWN_ADDRESS]) await ip(`address add ${address}/32 dev lo`);
  await ip(`route replace local ${REFERENCE} dev lo table 255 src ${OWN_ADDRESS}`);
  const args = [command, `--storage.path=${scratchFolder()}`];
  const daemon = place.start(process.execPath, args, { env: { ...systemdEnv, ...env } });
  const scrapeWhen = (condition) =>
    daemon.until(async () => {
      const metrics = parseExposition(await place.get('http://127.0.0.1:19123/metrics'));
      return (await condition(metrics)) && metrics;
    });
  const first = await scrapeWhen((metrics) => metrics.value('skewwatch_probe_success', { probe: 'time_daemon' }));
  return {
    place,
    first,
    scrapeWhen,
    startReference: (ahead) =>
      startChronyd({ place, host: REFERENCE, port: 123, clock: fakeClock(ahead), lines: ['cmdallow'] }),
    async inState(source, state) {
      const metrics = await scrapeWhen((all) => all.value('skewwatch_ntp_source_state', { source, state }));
      return (name, labels = {}) => metrics.value(`skewwatch_ntp_${name}`, { source, ...labels });
    },
  };
}

function newNtpdCommand() {
  const [loader] = globSync(join(newNtpsec.root, 'usr/lib/*-linux-gnu/ld-linux*'));
  return [loader, '--library-path', dirname(loader), newNtpsec.bin('ntpd')];
}

async function startNtpd(place, lines, [program, ...words] = [ntpsec.bin('ntpd')]) {
  const config = [
    'interface ignore wildcard',
    `interface listen ${OWN_ADDRESS}`,
    'restrict 127.0.0.1',
    'disable kernel',
    ...lines,
  ];
  const args = ['-n', '-4', '-x', '-c', scratchFile('ntp.conf', `${config.join('\n')}\n`)];
  const ntpd = startTimeDaemon(program, [...words, ...args], { env: ntpsec.env }, place);
  const env = {
    PYTHONPATH: join(ntpsec.root, 'usr/lib/python3/dist-packages'),
    LD_LIBRARY_PATH: `${ntpsec.env.LD_LIBRARY_PATH}:${ntpsec.env.LD_LIBRARY_PATH.split(':')[0]}/ntp`,
  };
  async function ntpq(query) {
    const output = await place.run('python3', [ntpsec.bin('ntpq'), '-n', '-c', query, '127.0.0.1'], { env });
    return Object.fromEntries([...output.matchAll(/(\w+)=([^,\s]+)/g)].map(([, name, value]) => [name, value]));
  }
  return { ...ntpd, ntpq };
}

async function startTimesyncd(place) {
  const busConfig = `<busconfig><listen>unix:path=/run/dbus/system_bus_socket</listen><auth>EXTERNAL</auth>
    <policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
    </busconfig>`;
  const config = scratchFile('test.conf', `[Time]\nNTP=${REFERENCE}\nFallbackNTP=\n`);
  const folders = ['/run/dbus', '/run/systemd/timesync', '/run/systemd/timesyncd.conf.d', '/run/systemd/system'];
  await place.run('mkdir', ['-p', ...folders]);
  await place.run('cp', [config, folders[2]]);
  const options = { env: systemdEnv };
  const busArgs = [`--config-file=${scratchFile('bus.conf', busConfig)}`, '--nofork', '--print-address'];
  const bus = place.start(systemd.bin('dbus-daemon'), busArgs, options);
  await bus.until(() => bus.output().includes('unix:'));
  // As root it would want to become a user that only an installed package has.
  const program = join(systemd.root, 'lib/systemd/systemd-timesyncd');
  const timesyncd = startTimeDaemon('unshare', ['--map-user=1', '--map-group=1', program], options, place);
  return { ...timesyncd, timedatectl: () => place.run(systemd.bin('timedatectl'), ['timesync-status'], options) };
}

describeWith([busybox, chrony, libfaketime, ntpsec, newNtpsec, systemd], 'time daemons, found with no config', () => {
  it.concurrent.each([5, -5])('ntpsec with a reference %d s ahead agrees with ntpq', async (ahead) => {
    const host = await startHost();
    await host.startReference(ahead);
    const ntpd = await startNtpd(host.place, [`server ${REFERENCE} iburst minpoll 0 maxpoll 0`]);
    const of = await host.inState('ntpd', 'selected');
    const system = await ntpd.ntpq('rv 0');
    expect(of('offset_seconds')).toBeCloseTo(ahead, 0);
    expect(of('offset_seconds')).toBeCloseTo(system.offset / 1000, 1);
    expect(of('stratum')).toBe(Number(system.stratum));
    expect(of('reference_info', { reference: system.refid })).toBe(1);
    expect(of('peer_state', { peer: REFERENCE, state: 'selected' })).toBe(1);
    expect(of('peer_offset_seconds', { peer: REFERENCE })).toBeCloseTo(ahead, 0);

    // Its dispersion includes the offset, yet the bracket must come to exclude 0.
    await host.scrapeWhen((metrics) => metrics.value('skewwatch_clock_error_bound_seconds') < 4);

    await ntpd.stop();
    const dead = await host.scrapeWhen((metrics) => metrics.value('skewwatch_ntp_source_state', { state: 'refused' }));
    expect(dead.value('skewwatch_clock_offset_seconds')).toBeUndefined();
  });

  it.concurrent('the newest ntpsec is read, though a pool and an unresolved server have no address', async () => {
    const host = await startHost();
    await host.startReference(5);
    const lines = ['pool pool.invalid', 'server server.invalid', `server ${REFERENCE} iburst minpoll 0 maxpoll 0`];
    const ntpd = await startNtpd(host.place, lines, newNtpdCommand());
    const of = await host.inState('ntpd', 'selected');
    expect(Object.keys(await ntpd.ntpq('rv &1'))).toSatisfy(
      (names) => names.includes('srchost') && !names.includes('srcadr'),
    );
    expect(of('offset_seconds')).toBeCloseTo(5, 0);
    expect(of('peer_state', { peer: REFERENCE, state: 'selected' })).toBe(1);
  });

  it.concurrent('a daemon whose answers cannot be read is a failed probe, and not an absent daemon', async () => {
    const host = await startHost();
    const garbler = `const socket = dgram.createSocket('udp4', (_, { port }) => socket.send('nonsense', port)).bind(123, '127.0.0.1')`;
    host.place.start(process.execPath, ['-e', garbler]);
    const metrics = await host.scrapeWhen(
      (all) => all.value('skewwatch_probe_success', { probe: 'time_daemon' }) === 0,
    );
    expect(
      metrics.value('skewwatch_probe_failures_total', { probe: 'time_daemon', reason: 'malformed' }),
    ).toBeGreaterThan(0);
  });

  it.concurrent("an ntpsec with no server gives no offset, though ntpq's is 0", async () => {
    const host = await startHost();
    const ntpd = await startNtpd(host.place, []);
    expect((await host.inState('ntpd', 'unsynchronised'))('offset_seconds')).toBeUndefined();
    expect(Number((await ntpd.ntpq('rv 0')).offset)).toBe(0);
  });

  it.concurrent.each(['refclock local stratum 5 minpoll 1 maxpoll 1', 'tos orphan 5'])(
    'an ntpsec with "%s" gives no offset',
    async (line) => {
      const host = await startHost();
      await startNtpd(host.place, [line, 'tos orphanwait 1']);
      expect((await host.inState('ntpd', 'local_clock'))('offset_seconds')).toBeUndefined();
    },
  );

  it.concurrent("chronyd's view of its servers is chronyc's", async () => {
    const { place, scrapeWhen } = await startHost();
    const servers = await Promise.all(
      [0, 0, 9].map((ahead, index) =>
        startChronyd({
          place,
          host: `127.0.0.${index + 2}`,
          clock: ahead ? fakeClock(ahead) : undefined,
          lines: ['cmdallow'],
        }),
      ),
    );
    const local = await startChronyd({
      place,
      commandPort: 323,
      servers,
    });
    const symbols = { selected: '*', combined: '+', candidate: '-', falseticker: 'x' };
    const states = (metrics) => metrics.all('skewwatch_ntp_peer_state').map(({ labels }) => symbols[labels.state]);
    const metrics = await scrapeWhen(async (scraped) => {
      const theirs = (await local.chronyc('sources')).map((row) => row[1]);
      return /^\*[+-]x$/.test(theirs.toSorted().join('')) && theirs.join() === states(scraped).join();
    });
    expect(metrics.value('skewwatch_ntp_peer_offset_seconds', { peer: '127.0.0.4' })).toBeCloseTo(9, 0);
  });

  it.concurrent.each([5, -5])('timesyncd with a reference %d s ahead agrees with timedatectl', async (ahead) => {
    const host = await startHost();
    await host.startReference(ahead);
    const timesyncd = await startTimesyncd(host.place);
    const of = await host.inState('timesyncd', 'selected');
    const status = await timesyncd.timedatectl();
    expect(of('offset_seconds')).toBeCloseTo(ahead, 0);
    expect(of('offset_seconds')).toBeCloseTo(Number(/Offset: (\S+)s/.exec(status)[1]), 1);
    expect(of('stratum')).toBe(Number(/Stratum: (\d+)/.exec(status)[1]));
    expect(of('reference_info', { reference: REFERENCE })).toBe(1);
  });

  it.concurrent('chronyd on its usual port agrees with chronyc, on a server over IPv6 too', async () => {
    const host = await startHost({ SKEWWATCH_NTP_SERVERS: '[::1]:1123' });
    expect(host.first.value('skewwatch_ntp_source_state', { source: 'chrony' })).toBeUndefined();
    await startChronyd({ place: host.place, host: '::1', port: 1123, clock: fakeClock(-5) });
    const servers = [await host.startReference(-5), { host: '127.0.0.3', port: 123 }];
    const local = await startChronyd({ place: host.place, commandPort: 323, servers });
    expect((await host.inState('[::1]:1123', 'selected'))('offset_seconds')).toBeCloseTo(-5, 0);
    const of = await host.inState('chrony', 'selected');
    const [tracking] = await local.chronyc('tracking');
    expect(of('offset_seconds')).toBeCloseTo(Number(tracking[4]), 1);
    expect((await local.chronyc('sources')).map((row) => row.slice(1, 3))).toEqual([
      ['*', REFERENCE],
      ['?', '127.0.0.3'],
    ]);
    expect(of('peer_state', { peer: REFERENCE, state: 'selected' })).toBe(1);
    expect(of('peer_state', { peer: '127.0.0.3', state: 'unusable' })).toBe(1);
    expect(of('peer_reach_ratio', { peer: '127.0.0.3' })).toBe(0);
  });

  it.concurrent("this host's own chronyd in local mode is no reference, asked either way", async () => {
    const host = await startHost();
    await startChronyd({ place: host.place, port: 123, commandPort: 323 });
    expect((await host.inState('chrony', 'local_clock'))('offset_seconds')).toBeUndefined();
    const args = [command, '--web.listen-address=127.0.0.1:19124', `--storage.path=${scratchFolder()}`];
    const asker = host.place.start(process.execPath, args, { env: { SKEWWATCH_NTP_SERVERS: '127.0.0.1' } });
    const state = 'skewwatch_ntp_source_state{source="127.0.0.1",state="local_clock"}';
    await asker.until(async () => (await host.place.get('http://127.0.0.1:19124/metrics')).includes(state));
  });
});
