import { z } from 'zod';
import type { DaemonReport, Peer, SourceFacts } from '../../clock/model.ts';
import { type Bracket, intersect, majority, widen } from '../../core/bracket.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { MOST_PEERS } from '../ntp/limits.ts';
import { ERA, referenceName, STRATUM_UNSYNCHRONISED, UNIX_EPOCH_IN_NTP } from '../ntp/packet.ts';

/** The JSON follows its own length, as a 64-bit number. */
const LENGTH_BYTES = 8;
/** The reference id that ntpd-rs gives while it follows no server. */
const NO_REFERENCE = Buffer.from('XNON').readUInt32BE();
const LEAP_SECONDS = new Map([
  ['Leap61', 1],
  ['Leap59', -1],
]);
/** A server that has missed this many polls in a row is unreachable. */
const POLLS_REMEMBERED = 8;
/** By default ntpd-rs does not use a server whose sample is less certain than this. */
const LARGEST_UNCERTAINTY: Duration = 0.25;

const seconds = z.number().min(-ERA).max(ERA);
const magnitude = seconds.transform(Math.abs);
/** NTP's 64-bit timestamp, as seconds into its era. */
const timestamp = z.object({ timestamp: z.number().min(0) }).transform(({ timestamp }) => timestamp / 2 ** 32);

const sourceSchema = z.object({
  address: z.string().max(253),
  offset: seconds,
  /** One standard deviation. */
  uncertainty: magnitude,
  delay: magnitude,
  remote_delay: magnitude,
  remote_uncertainty: magnitude,
  last_update: timestamp,
  unanswered_polls: z.int().min(0),
});

const observationSchema = z.object({
  system: z.object({
    stratum: z.int().min(0).max(255),
    reference_id: z.uint32(),
    leap_indicator: z.string(),
    root_delay: magnitude,
    // Releases give one of these two: the dispersion, or its square at the last update.
    root_dispersion: magnitude.optional(),
    root_variance_base: z.number().min(0).optional(),
  }),
  // One server that cannot be read must not cost the offset.
  sources: z.array(sourceSchema.optional().catch(undefined)),
});

type Observation = z.infer<typeof observationSchema>;
type Source = z.infer<typeof sourceSchema>;

function decode(reply: Buffer): Observation {
  try {
    return observationSchema.parse(JSON.parse(reply.toString('utf8', LENGTH_BYTES)));
  } catch {
    throw new ProbeError('malformed', "the reply is not ntpd-rs's; check that `ntp-ctl status` reads that socket");
  }
}

const isReachable = (source: Source) => source.unanswered_polls < POLLS_REMEMBERED;

/** ntpd-rs throws a server's samples away when it notices that another program has stepped the clock. */
const hasSample = (source: Source) => isReachable(source) && source.last_update > 0;

/** The same measure as ntpd-rs's own. */
const isPrecise = ({ uncertainty, delay }: Source) => 2 * uncertainty + delay / 4 <= LARGEST_UNCERTAINTY;

const sampleId = ({ address, last_update }: Source) => `${address} ${last_update}`;

const errorOf = ({ delay, remote_delay, remote_uncertainty, uncertainty }: Source): Duration =>
  (delay + remote_delay) / 2 + remote_uncertainty + 2 * uncertainty;

const bracketOf = (source: Source): Bracket => widen({ lo: source.offset, hi: source.offset }, errorOf(source));

/** NTP's timestamps wrap around in 2036, so this takes the nearest era. */
function ageOf({ last_update }: Source, wall: number): Duration {
  const age = wall + UNIX_EPOCH_IN_NTP - last_update;
  return age - Math.round(age / ERA) * ERA;
}

/** The servers that agree on the time, or none unless they are more than half of those that answer. */
function agreeingOf(sources: readonly Source[]): Source[] {
  const sampled = sources.filter(hasSample);
  const agreed = majority(sampled.map(bracketOf));
  const agreeing = sampled.filter((source) => agreed && intersect(agreed, bracketOf(source)));
  return agreeing.length > sources.filter(isReachable).length / 2 ? agreeing : [];
}

function toPeer(source: Source, agreeing: readonly Source[]): Peer {
  // ntpd-rs tells only how many polls have been missed since the last answer.
  const reach = (0xff << Math.min(source.unanswered_polls, POLLS_REMEMBERED)) & 0xff;
  if (!hasSample(source)) return { name: source.address, state: 'unusable', reach };
  const peer = { name: source.address, reach, offset: source.offset };
  if (!isPrecise(source)) return { ...peer, state: 'jittery' };
  if (agreeing.length === 0) return { ...peer, state: 'candidate' };
  return { ...peer, state: agreeing.includes(source) ? 'combined' : 'falseticker' };
}

function toFacts(system: Observation['system']): SourceFacts {
  const referenceId = Buffer.alloc(4);
  referenceId.writeUInt32BE(system.reference_id);
  return {
    stratum: system.stratum,
    leap: LEAP_SECONDS.get(system.leap_indicator) ?? 0,
    rootDelay: system.root_delay,
    rootDispersion: system.root_dispersion ?? Math.sqrt(system.root_variance_base ?? 0),
    reference: referenceName(referenceId, system.stratum),
  };
}

/**
 * Reads what one ntpd-rs writes to its observation socket. That has an offset for each server, as of its last poll, but
 * none for the clock. The measurement is the newest sample that agrees with most servers.
 */
export class ObservationReader {
  #chosen?: Source;
  #seen = new Set<string>();

  read(reply: Buffer, wall: number): DaemonReport {
    const { system, sources: listed } = decode(reply);
    const sources = listed.slice(0, MOST_PEERS).filter((source) => source !== undefined);
    const synchronised = system.stratum < STRATUM_UNSYNCHRONISED;
    const followsServer = synchronised && system.reference_id !== NO_REFERENCE && listed.length > 0;
    const agreeing = followsServer ? agreeingOf(sources) : [];
    const peers = sources.map((source) => toPeer(source, agreeing));

    // A sample that was there at the last read may be from before a step, so it must not pass for a new one.
    const fresh = agreeing.filter((source) => isPrecise(source) && !this.#seen.has(sampleId(source)));
    this.#chosen = fresh.sort((a, b) => ageOf(a, wall) - ageOf(b, wall))[0] ?? this.#chosen;
    this.#seen = new Set(sources.map(sampleId));

    const chosen = this.#chosen;
    if (synchronised && !followsServer) return { measurement: 'local_clock', peers };
    if (!chosen || agreeing.length === 0) return { measurement: 'unsynchronised', peers };
    const age = Math.max(0, ageOf(chosen, wall));
    const measurement = {
      offset: chosen.offset,
      error: errorOf(chosen),
      update: sampleId(chosen),
      age,
      present: false,
    };
    return { facts: toFacts(system), measurement, peers };
  }
}
