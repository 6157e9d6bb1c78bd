import { HOST } from '../../core/rule.ts';

/** The series that the leader rules record. Times are on Prometheus's axis unless they are called uptimes. */
export const recorded = {
  /** One atomic reading of each tenure's uptimes, kept while its daemon is away. */
  marks: 'skewwatch:tenure_mark_uptime_seconds',
  term: 'skewwatch:tenure_term',
  /** The last scrape: its `uptime`, and the `lo` and `hi` of the daemon's boot. */
  scrape: 'skewwatch:scrape_boot_seconds',
  /** The same for the last quick scrape that an earlier evaluation saw. */
  anchor: 'skewwatch:anchor_boot_seconds',
  start: 'skewwatch:tenure_start_timestamp_seconds',
  end: 'skewwatch:tenure_end_timestamp_seconds',

  contestStart: 'skewwatch:contest_start_timestamp_seconds',
  contestEnd: 'skewwatch:contest_end_timestamp_seconds',
  supersededSince: 'skewwatch:superseded_timestamp_seconds',
  superseded: 'skewwatch:superseded_seconds',
  fence: 'skewwatch:contest_fence',
  pivot: 'skewwatch:proof_pivot_timestamp_seconds',
  rival: 'skewwatch:proof_rival_timestamp_seconds',
  pair: 'skewwatch:proof_pair_timestamp_seconds',
  provenUntil: 'skewwatch:proof_until_timestamp_seconds',
  possibleOverlap: 'skewwatch:possible_overlap_seconds',

  proofNews: 'skewwatch:proof_news_timestamp_seconds',
  proofParty: 'skewwatch:proof_party_timestamp_seconds',
  proofStale: 'skewwatch:proof_stale_timestamp_seconds',
  reportedEnd: 'skewwatch:reported_overlap_uptime_seconds',
  reportNews: 'skewwatch:reported_news_uptime_seconds',
  /** These two exist only at an evaluation that brought new proof. */
  overlap: 'skewwatch:proven_overlap_seconds',
  overlapEnd: 'skewwatch:proven_overlap_end_timestamp_seconds',
  /** Kept while the page is held. */
  party: 'skewwatch:overlap_party_timestamp_seconds',

  lastClaim: 'skewwatch:member_last_claim',
  leads: 'skewwatch:member_leads',
  unseen: 'skewwatch:member_unseen',
  visible: 'skewwatch:election_visible_members',
  takeoversSeen: 'skewwatch:member_takeovers_seen',
  takeovers: 'skewwatch:election_new_takeovers',
  clockSkew: 'skewwatch:election_clock_skew_seconds',
} as const;

/** Joins a daemon's tenures to that daemon's own series, whatever labels its target has. */
export const TO_DAEMON = `ignoring (election, member, ${HOST}, server_id, slot, mark, party, rank, part) group_left ()`;

export const part = (series: string, name: 'uptime' | 'lo' | 'hi'): string => `${series}{part="${name}"}`;

export const mark = (name: 'since' | 'start' | 'end'): string => `${recorded.marks}{mark="${name}"}`;

/** Prometheus marks nothing stale across its own restart, so a series from before can stand beside this evaluation's. */
export const current = (series: string): string => `(${series} and timestamp(${series}) == time())`;

export const labelled = (expr: string, label: string, value: string): string =>
  `label_replace(${expr}, "${label}", "${value}", "", "")`;
