import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { ProbeError } from '../../model/probe.js';
import type { DaemonReport } from '../../model/time-source.js';
import type { Clock } from '../../time/clock.js';
import { DAEMON_TIMEOUT } from '../ntp/limits.js';
import { parseProperties } from './properties.js';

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

/** systemd makes this folder while the service runs. Looking there first saves starting a process on other hosts. */
export const timesyncdMayRun = (): boolean => existsSync('/run/systemd/timesync');

export async function askTimesyncd(clock: Clock, signal: AbortSignal): Promise<DaemonReport> {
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
