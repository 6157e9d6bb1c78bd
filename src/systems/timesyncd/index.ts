import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import type { DaemonReport } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Clock } from '../../core/time.ts';
import { DAEMON_TIMEOUT } from '../ntp/limits.ts';
import type { TimeDaemonKind } from '../time-daemon-kind.ts';
import { parseProperties } from './properties.ts';

const QUERY = [
  '--json=short',
  // Asking must not start a daemon that would then set the clock.
  '--auto-start=no',
  `--timeout=${DAEMON_TIMEOUT}`,
  'call',
  'org.freedesktop.timesync1',
  '/org/freedesktop/timesync1',
  'org.freedesktop.DBus.Properties',
  'GetAll',
  's',
  'org.freedesktop.timesync1.Manager',
];

async function askTimesyncd(clock: Clock, signal: AbortSignal): Promise<DaemonReport> {
  const { stdout } = await promisify(execFile)('busctl', QUERY, { signal }).catch((error: { code?: unknown }) => {
    throw error.code === 'ENOENT'
      ? new ProbeError('not_found', 'busctl is not on PATH; install it, or set clock.ntp_servers instead')
      : new ProbeError(
          'unavailable',
          'timesyncd does not answer on the system bus; check `timedatectl timesync-status`',
        );
  });
  return parseProperties(stdout, clock.wall());
}

export const timesyncd: TimeDaemonKind = {
  usage: 'timesyncd',
  // Each read starts a process, and timesyncd has news every 32 s at the most.
  interval: 15,
  // systemd makes this folder while the service runs.
  mayRun: () => existsSync('/run/systemd/timesync'),
  connect: (address) => (address === undefined ? askTimesyncd : undefined),
};
