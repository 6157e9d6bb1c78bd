import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { startChronyd } from '../rig/chrony.ts';
import { parseExposition } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { guestBundles, HOST, startGuest } from '../rig/guest.ts';
import { debianTesting } from '../rig/packages.ts';
import { until } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

/** It needs a newer libc than the guest's, so it comes with its own and runs through that one's loader. */
const ntpdRs = debianTesting('ntpd-rs', 'libc6');
const LIBC = ['ld-linux-x86-64.so.2', 'libc.so.6', 'libm.so.6'];
const withOwnLibc = (program) => [`/opt/${LIBC[0]}`, '--library-path', '/opt', `/opt/${program}`];
const NOBODY = 65_534;
const PATIENCE_MS = 120_000;

// ntpd-rs sets the clock, so it runs only in the guest. The tests share one, and run in order.
describeWith(
  [...guestBundles, libfaketime, ntpdRs],
  'ntpd-rs, found with no config and read without privileges',
  () => {
    let guest;
    let servers;
    let daemon;

    const addressOf = ({ port }) => `${HOST}:${port}`;
    const ntpCtl = async () =>
      parseExposition(await guest.order('run', [...withOwnLibc('ntp-ctl'), '-f prometheus status'].join(' ')));

    /** Waits for a scrape in which ntpd-rs is in that state, and `condition` holds. */
    const inState = (state, condition = (_) => true) =>
      until(async () => {
        const metrics = parseExposition(await (await fetch(`${guest.url}/metrics`)).text());
        const of = (name, labels = {}) => metrics.value(`skewwatch_${name}`, labels);
        return of('ntp_source_state', { source: 'ntpd-rs', state }) && condition(of) && of;
      }, PATIENCE_MS);

    async function startNtpdRs(sources, ...synchronisation) {
      const config = [
        '[observability]\nobservation-path = "/var/run/ntpd-rs/observe"',
        '[source-defaults]\npoll-interval-limits = { min = 0, max = 0 }\ninitial-poll-interval = 0',
        ...sources.map((server) => `[[source]]\nmode = "server"\naddress = "${addressOf(server)}"`),
        '[synchronization]',
        ...synchronisation,
      ];
      if (daemon) await guest.order('run', `kill ${daemon}`);
      await guest.order('run', `echo '${config.join('\n')}' > /etc/ntpd-rs/ntp.toml`);
      daemon = await guest.order('spawn', { command: withOwnLibc('ntp-daemon'), log: '/tmp/ntpd-rs.log' });
    }

    beforeAll(async () => {
      const libc = LIBC.map((file) => join(ntpdRs.root, 'usr/lib/x86_64-linux-gnu', file));
      [guest, ...servers] = await Promise.all([
        startGuest({ opt: [...libc, ntpdRs.bin('ntp-daemon'), ntpdRs.bin('ntp-ctl')] }),
        startChronyd(),
        startChronyd(),
        startChronyd({ clock: fakeClock(90) }),
      ]);
      await guest.order('run', 'mkdir -p /etc/ntpd-rs /run/ntpd-rs; rmdir /var/run; ln -s /run /var/run');
      const flags = ['--web.listen-address=0.0.0.0:19123', '--storage.path=/tmp/journal'];
      const command = ['/bin/node', '/app/dist/cli/main.js', ...flags];
      const watcher = await guest.order('spawn', { command, log: '/tmp/log', uid: NOBODY, gid: NOBODY });
      const wait = `until grep -q listening /tmp/log || grep -q zombie /proc/${watcher}/status; do sleep 1; done`;
      expect(await guest.order('run', `${wait}; cat /tmp/log`)).toContain('listening');
    });

    it('gives no offset while too few servers agree, but shows theirs as ntp-ctl does', async () => {
      await guest.order('steps', { sizes: [-20] });
      await startNtpdRs(servers, 'minimum-agreeing-sources = 3');
      const peers = servers.map(addressOf);
      const of = await inState('unsynchronised', (of) =>
        peers.every((peer) => of('ntp_peer_state', { peer, state: 'candidate' })),
      );
      const theirs = await ntpCtl();
      expect(theirs.value('ntp_system_stratum')).toBe(16);
      expect([of('clock_offset_seconds'), of('clock_synchronised')]).toEqual([undefined, 0]);
      expect(of('ntp_peer_offset_seconds', { peer: peers[0] })).toBeGreaterThan(15);
      for (const peer of peers) {
        const offset = theirs.value('ntp_source_offset_seconds', { address: peer });
        expect(of('ntp_peer_offset_seconds', { peer })).toBeCloseTo(offset, 0);
      }
    });

    it('shows the step that it makes, and then a right clock and the wrong server', async () => {
      await startNtpdRs(servers, 'minimum-agreeing-sources = 2');
      const [right, , wrong] = servers.map(addressOf);
      const of = await inState(
        'selected',
        (of) =>
          of('clock_error_bound_seconds') < 0.25 &&
          of('ntp_peer_state', { peer: right, state: 'combined' }) &&
          of('ntp_peer_state', { peer: wrong, state: 'falseticker' }),
      );
      expect(of('clock_offset_seconds')).toBeCloseTo(0, 0);
      expect(of('clock_synchronised')).toBe(1);
      expect(of('clock_steps_total', { direction: 'forward' })).toBeGreaterThan(0);
      expect(of('ntp_stratum')).toBe((await ntpCtl()).value('ntp_system_stratum'));
      expect(of('ntp_reference_info', { reference: HOST })).toBe(1);
      expect(of('ntp_peer_offset_seconds', { peer: wrong })).toBeCloseTo(90, 0);
    });

    it('gives the offset of a clock that it has not corrected', async () => {
      const neverSteer = '[synchronization.algorithm]\nsteer-offset-threshold = 1e12';
      await guest.order('steps', { sizes: [30] });
      await startNtpdRs(servers, 'minimum-agreeing-sources = 2', neverSteer);
      await inState('selected', (of) => of('ntp_peer_offset_seconds', { peer: addressOf(servers[0]) }) < -25);
      const of = await inState('selected', (of) => of('clock_error_bound_seconds') < 0.25);
      expect(of('clock_offset_seconds')).toBeCloseTo(-30, 0);
    });

    it.each([1, 5])('is no reference with local-stratum %d and no server', async (stratum) => {
      await guest.order('run', `kill ${daemon}`);
      daemon = undefined;
      expect((await inState('refused'))('clock_synchronised')).toBe(0);
      await startNtpdRs([], `local-stratum = ${stratum}`);
      expect((await inState('local_clock'))('clock_offset_seconds')).toBeUndefined();
    });
  },
);
