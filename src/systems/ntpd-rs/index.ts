import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { ProbeError } from '../../core/probe.ts';
import { DAEMON_TIMEOUT } from '../ntp/limits.ts';
import type { TimeDaemonKind } from '../time-daemon-kind.ts';
import { ObservationReader } from './observation.ts';

/** Where its packages put `observation-path`. */
const USUAL_SOCKET = '/run/ntpd-rs/observe';
/** Linux allows no longer path for a socket. */
const LONGEST_PATH = 107;
/** Room for thousands of servers. */
const MOST_BYTES = 2 ** 20;

function explain(error: NodeJS.ErrnoException): Error {
  if (error.code === 'ENOENT')
    return new ProbeError('not_found', 'ntpd-rs has no socket there; check that it runs, and its observation-path');
  if (error.code === 'EACCES')
    return new ProbeError('unauthorized', "ntpd-rs's socket may not be opened; check its observation-permissions");
  return error;
}

/** The socket takes no request. ntpd-rs writes its state to whoever connects, and closes the connection. */
async function readSocket(path: string, signal: AbortSignal): Promise<Buffer> {
  const socket = connect({ path, signal });
  const giveUp = () => socket.destroy(new ProbeError('timeout', 'ntpd-rs does not answer; check `ntp-ctl status`'));
  // After a stall of ours the answer may already wait in the socket: let the event loop read it first.
  const timer = setTimeout(() => setImmediate(giveUp), DAEMON_TIMEOUT * 1000);
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of socket) {
      chunks.push(chunk);
      if (socket.bytesRead > MOST_BYTES)
        throw new ProbeError('too_large', "the reply is over 1 MiB; check that the socket is ntpd-rs's");
    }
  } catch (error) {
    throw explain(error as Error);
  } finally {
    clearTimeout(timer);
  }
  return Buffer.concat(chunks);
}

export const ntpdRs: TimeDaemonKind = {
  usage: 'ntpd-rs://<absolute path of its socket>',
  mayRun: () => existsSync(USUAL_SOCKET),
  connect(path = USUAL_SOCKET) {
    const isValid = path.startsWith('/') && !path.includes('\0') && Buffer.byteLength(path) <= LONGEST_PATH;
    if (!isValid) return undefined;
    const reader = new ObservationReader();
    return async (clock, signal) => reader.read(await readSocket(path, signal), clock.wall());
  },
  stepMessages: [{ program: 'ntp-daemon', pattern: /Jumped offset by ([-+]?\d+(?:\.\d+)?)ms/, unit: 1e-3 }],
};
