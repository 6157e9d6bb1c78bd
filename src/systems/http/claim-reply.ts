import { ProbeError } from '../../core/probe.ts';
import type { Claim, ReportedEdges } from '../../election/model.ts';

/** The JSON that a member of kind `http` serves. docs/claim-reply.md is its specification. */
export interface ClaimReply {
  leader: boolean;
  term?: number;
  /** A random UUID, made when the process starts. Two members that give one id are one process. */
  id?: string;
  /** Any monotonic clock, read once for this reply. Required with `tenures`. */
  uptime_seconds?: number;
  /** The last few tenures, oldest first, as ages before `uptime_seconds`. The open one has no end. */
  tenures?: { start_age_seconds: number; end_age_seconds?: number; term?: number }[];
  /** The member's wall clock in Unix seconds, to a millisecond or better. */
  time_seconds?: number;
}

const MAX_REPORTED_TENURES = 256;
/** A random (version 4) UUID. Two processes that gave one id, such as their service's name, would hide a split brain. */
const RANDOM_ID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/i;

const malformed = (expected: string) => new ProbeError('malformed', `the claim reply must have ${expected}`);

/** Null counts as absent, since that is how many JSON encoders write an empty field. */
function optionalNumber(value: unknown, field: string): number | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === 'number' && Number.isFinite(value)) return value;
  throw malformed(`a number in "${field}"`);
}

/** A term may be a string of digits, which is how 64-bit integers often travel in JSON. */
export const readTerm = (value: unknown): number | undefined =>
  optionalNumber(typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value, 'term');

/** An `id` of another shape is some other field of that name, such as a node's number, and is ignored. */
const readId = (value: unknown): string | undefined =>
  typeof value === 'string' && RANDOM_ID.test(value) ? value : undefined;

function readEdges(reply: Record<string, unknown>, leader: boolean, uptime?: number): ReportedEdges | undefined {
  // Go writes an empty list as null.
  if (reply.tenures === undefined || (reply.tenures === null && uptime === undefined)) return undefined;
  const listed = reply.tenures ?? [];
  if (uptime === undefined) throw malformed('"uptime_seconds" beside "tenures"');
  if (!Array.isArray(listed) || listed.length > MAX_REPORTED_TENURES) {
    throw malformed(`a list of at most ${MAX_REPORTED_TENURES} in "tenures"`);
  }
  let previousEnd = Number.POSITIVE_INFINITY;
  const tenures = listed.map((entry) => {
    const startAge = optionalNumber(entry?.start_age_seconds, 'start_age_seconds');
    const endAge = optionalNumber(entry?.end_age_seconds, 'end_age_seconds');
    if (startAge === undefined || startAge > previousEnd || startAge < (endAge ?? 0) || (endAge ?? 0) < 0) {
      throw malformed('its tenures oldest first, with ages that are not negative and do not overlap');
    }
    previousEnd = endAge ?? -1;
    return { startAge, endAge, term: readTerm(entry.term) };
  });
  if (leader !== previousEnd < 0) throw malformed('an open last tenure exactly when "leader" is true');
  return { uptime, tenures };
}

export function readClaimReply(json: unknown): Claim {
  const reply = (json ?? {}) as Record<string, unknown>;
  const { leader } = reply;
  if (typeof leader !== 'boolean') throw malformed('true or false in "leader"; for another shape, set "match"');
  const wall = optionalNumber(reply.time_seconds, 'time_seconds');
  const uptime = optionalNumber(reply.uptime_seconds, 'uptime_seconds');
  return {
    leader,
    identity: readId(reply.id),
    uptime,
    term: readTerm(reply.term),
    edges: readEdges(reply, leader, uptime),
    clock: wall === undefined ? undefined : { wall, grain: 1e-3 },
  };
}
