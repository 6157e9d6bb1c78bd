import type { ServerReport } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';

/** Byte offsets: RFC 5905, section 7.3. */
const FIELD = {
  stratum: 1,
  precision: 3,
  rootDelay: 4,
  rootDispersion: 8,
  referenceId: 12,
  referenceTime: 16,
  origin: 24,
  receive: 32,
  transmit: 40,
};
const PACKET_BYTES = 48;
const MODE = { client: 3, server: 4 };
const VERSION = 4;
export const LEAP_UNSYNCHRONISED = 3;
export const STRATUM_UNSYNCHRONISED = 16;
const LARGEST_ROOT_DISTANCE: Duration = 16;
/** The longest poll interval that NTP allows, 36 hours. A server that has heard nothing for longer is adrift. */
const OLDEST_REFERENCE: Duration = 2 ** 17;

export const UNIX_EPOCH_IN_NTP = 2_208_988_800;
export const ERA = 2 ** 32;
/** A host that has lost its clock wakes in 1970, too far back to tell the era by. */
const YEAR_2026 = 1_767_225_600;

/** The leap indicator as seconds. */
export const leapSeconds = (indicator: number): number => [0, 1, -1][indicator] ?? 0;

/** A reference id: a code such as `GPS` for a primary server, else an address or a hash of one. */
export function referenceName(id: Buffer, stratum: number): string {
  const code = id.toString('latin1').replace(/\0+$/, '');
  return stratum <= 1 && /^[!-~]+$/.test(code) ? code : id.join('.');
}

/** Whether a reference means that the server follows nothing but its own clock. */
export const isOwnClock = (reference: string): boolean =>
  /^(127\.127\.1\.[01]|LOCL|LOCAL\(0\)|LOOP|76\.79\.67\.76)$/.test(reference);

/** `nonce` takes the place of the transmit time, so the request tells nothing of our clock and a reply cannot be guessed. */
export function buildRequest(nonce: Buffer): Buffer {
  const packet = Buffer.alloc(PACKET_BYTES);
  packet[0] = (VERSION << 3) | MODE.client;
  nonce.copy(packet, FIELD.transmit);
  return packet;
}

/** A timestamp minus `wall`, in the era that puts it nearest to the present. */
function secondsAfter(packet: Buffer, field: number, wall: number): Duration {
  const seconds = packet.readUInt32BE(field) - UNIX_EPOCH_IN_NTP;
  const era = Math.round((Math.max(wall, YEAR_2026) - seconds) / ERA);
  return seconds + era * ERA - wall + packet.readUInt32BE(field + 4) / ERA;
}

const malformed = (fault: string) =>
  new ProbeError('malformed', `the reply ${fault}; check that this is a working NTP server`);

function refusal(code: string): ProbeError | undefined {
  if (code === 'RATE')
    return new ProbeError('kiss_rate', 'the server asks for fewer requests, so it is polled less often');
  if (code !== 'DENY' && code !== 'RSTR') return undefined;
  return denied();
}

export const denied = () =>
  new ProbeError('kiss_deny', 'the server denies access and is asked no more; have this host allowed, then restart');

export interface Exchange {
  nonce: Buffer;
  /** Our wall clock when the request left and when the reply came, and how much of a second it drops. */
  sent: number;
  received: number;
  grain: Duration;
}

/** Throws if the server's answer gives no offset. Returns an error for a packet that is not its answer at all. */
export function parseReply(packet: Buffer, { nonce, sent, received, grain }: Exchange): ServerReport | ProbeError {
  if (packet.length < PACKET_BYTES) return malformed('is too short');
  if (!nonce.equals(packet.subarray(FIELD.origin, FIELD.receive))) {
    return new ProbeError('origin', 'the reply does not echo our request; something on the path forges or alters NTP');
  }
  const flags = packet.readUInt8(0);
  const version = (flags >> 3) & 7;
  if ((flags & 7) !== MODE.server || version < 3 || version > VERSION) throw malformed('has the wrong mode or version');

  const stratum = packet.readUInt8(FIELD.stratum);
  const reference = referenceName(packet.subarray(FIELD.referenceId, FIELD.referenceTime), stratum);
  const kiss = stratum === 0 && refusal(reference);
  if (kiss) throw kiss;
  const unset = (field: number) => packet.readBigUInt64BE(field) === 0n;
  const rootDelay = packet.readUInt32BE(FIELD.rootDelay) / 65_536;
  const rootDispersion = packet.readUInt32BE(FIELD.rootDispersion) / 65_536;
  const precision = 2 ** packet.readInt8(FIELD.precision);
  const rootDistance = rootDelay / 2 + rootDispersion + precision;
  const unsynchronised = () =>
    new ProbeError('unsynchronised', 'the server is not synchronised to a reference; check its own sources');
  if (flags >> 6 === LEAP_UNSYNCHRONISED || stratum === 0 || stratum >= STRATUM_UNSYNCHRONISED) throw unsynchronised();
  if (unset(FIELD.receive) || unset(FIELD.transmit)) throw malformed('lacks a timestamp');

  const arrived = secondsAfter(packet, FIELD.receive, sent);
  const left = secondsAfter(packet, FIELD.transmit, sent);
  const referenceAge = unset(FIELD.referenceTime) ? 0 : left - secondsAfter(packet, FIELD.referenceTime, sent);
  if (rootDistance > LARGEST_ROOT_DISTANCE || referenceAge > OLDEST_REFERENCE) throw unsynchronised();

  const roundTrip = received - sent;
  const held = left - arrived;
  // Either clock may be slewing, by up to a twelfth.
  const slack = 2 * (grain + precision) + roundTrip / 5;
  if (held < -slack || held > roundTrip + slack) throw malformed('has timestamps that do not fit the round trip');
  const delay = Math.abs(roundTrip - held);
  return {
    offset: (arrived + left - roundTrip) / 2,
    error: delay / 2 + rootDistance + grain,
    delay,
    stratum,
    leap: leapSeconds(flags >> 6),
    rootDelay,
    rootDispersion,
    reference,
  };
}
