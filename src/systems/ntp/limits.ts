import type { Duration } from '../../core/time.ts';

/** For each request to a time daemon. */
export const DAEMON_TIMEOUT: Duration = 2;

/** Of a time daemon's servers, only the first so many are read. */
export const MOST_PEERS = 64;
