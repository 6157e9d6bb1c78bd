import type { Bracket } from '../time/bracket.js';
import type { Instant } from '../time/clock.js';

export type Verdict = 'met' | 'violated' | 'unknown';

export interface TtlEvent {
  type: 'violation';
  at: Instant;
  store: string;
  member: string;
  direction: 'early' | 'late';
  /** Positive is late. */
  skew: Bracket;
}

export interface TtlMemberStatus {
  name: string;
  predicted?: Bracket;
  observed?: Bracket;
  verdict: Verdict;
}

export interface TtlStatus {
  name: string;
  kind: string;
  members: TtlMemberStatus[];
}
