import { formatDuration } from '../../core/duration.ts';
import { asProbeError } from '../../core/failure.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import type { Target } from '../../systems/access.ts';
import { HttpClient } from '../../systems/http/client.ts';
import { type Ask, NotADaemon } from './daemon-api.ts';

/** Prometheus's list of targets in a large fleet. */
const MAX_REPLY_BYTES = 256 * 1024 * 1024;

/** Lends one connection to `work`. Any failure comes out as a ProbeError, which holds no secret. */
export async function withServer<T>(target: Target, timeout: Duration, work: (ask: Ask) => Promise<T>): Promise<T> {
  const client = new HttpClient(target);
  const ask: Ask = (path) =>
    new Promise((resolve, reject) => {
      const late = new ProbeError(
        'timeout',
        `no answer within ${formatDuration(timeout)}; check the network, or raise --timeout`,
      );
      const timer = setTimeout(reject, timeout * 1000, late);
      client
        .json({ path: `/${path}`, maxBytes: MAX_REPLY_BYTES })
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  try {
    return await work(ask);
  } catch (error) {
    throw error instanceof NotADaemon
      ? new ProbeError('malformed', 'this is no skewwatch; check the address')
      : asProbeError(error);
  } finally {
    client.close();
  }
}
