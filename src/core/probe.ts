import type { Duration, Instant } from './time.ts';

/** Why a probe gave no answer. A system may add short reasons of its own, such as `kiss_rate`. */
export type Reason =
  | 'timeout'
  | 'refused'
  | 'unreachable'
  | 'dns'
  | 'reset'
  | 'tls'
  | 'unauthorized'
  | 'status'
  | 'too_large'
  | 'malformed'
  | 'not_found'
  | 'unavailable'
  | 'credentials'
  | 'error'
  | (string & {});

/**
 * A probe's failure. The message is logged and shown, so it is always our own text, saying what is wrong and what
 * to do. It never holds a URL, a reply's content or a driver's message: any of them can carry a secret.
 */
export class ProbeError extends Error {
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** The member that a probe asks, and its election or store. Either name may hold a slash, so the target does not tell. */
export interface ProbedMember {
  group: string;
  member: string;
}

export interface ProbeStatus {
  /** What is asked: `claim`, `store`, `discovery`, `ntp` and so on. */
  probe: string;
  /** Whom: a source, an election, or `<election or store>/<member>`. */
  target: string;
  of?: ProbedMember;
  /** Absent until the first run has ended. */
  success?: boolean;
  duration?: Duration;
  /** `since` is the last answer. It is absent where a failure is normal, and so no blind spot. */
  failure?: { reason: Reason; message: string; since?: Instant };
}

/** A target could not be seen from `since` on. `ended` marks the moment at which it answered again. */
export interface BlindEvent {
  type: 'blind';
  at: Instant;
  probe: string;
  target: string;
  of?: ProbedMember;
  reason: Reason;
  since: Instant;
  ended: boolean;
}
