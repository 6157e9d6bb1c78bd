import { SocketAddress } from 'node:net';
import type { DaemonReport, Peer } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import { isOwnClock, LEAP_UNSYNCHRONISED, leapSeconds, referenceName } from '../ntp/packet.ts';

/** chronyd's command protocol, version 6. A request is padded to the length of its reply. */
export const COMMANDS = {
  tracking: { request: 33, reply: 5, bytes: 104 },
  sourceCount: { request: 14, reply: 2, bytes: 32 },
  source: { request: 15, reply: 3, bytes: 76 },
};
export type Command = (typeof COMMANDS)[keyof typeof COMMANDS];

const VERSION = 6;
const TYPE = { request: 1, reply: 2 };
const HEADER_BYTES = 28;
const STATUS = { ok: 0, unauthorised: 2, noSuchSource: 4 };
const FAMILY = { ipv4: 1, ipv6: 2, unresolved: 3 };
/** Stands for 0 in the high word of a time. */
const NO_HIGH_SECONDS = 0x7fffffff;
const REFERENCE_CLOCK_MODE = 2;
const PEER_STATES: Peer['state'][] = ['selected', 'unusable', 'falseticker', 'jittery', 'combined', 'candidate'];

export function buildRequest(command: Command, sequence: number, index = 0): Buffer {
  const packet = Buffer.alloc(command.bytes);
  packet.set([VERSION, TYPE.request]);
  packet.writeUInt16BE(command.request, 4);
  packet.writeUInt32BE(sequence, 8);
  packet.writeInt32BE(index, 20);
  return packet;
}

const malformed = () =>
  new ProbeError(
    'malformed',
    "the reply is not chronyd's; check that the port is its cmdport, and chrony 2.2 or later",
  );

/** The packet, if it is a good reply to that request. Returns an error for one that answers something else. */
export function checkReply(packet: Buffer, command: Command, sequence: number): Buffer | ProbeError {
  if (packet.length < HEADER_BYTES || packet[1] !== TYPE.reply || packet.readUInt32BE(16) !== sequence)
    return malformed();
  const status = packet.readUInt16BE(8);
  if (status === STATUS.unauthorised) {
    throw new ProbeError('unauthorized', 'chronyd refuses the request; add tracking and sources to its opencommands');
  }
  if (status === STATUS.noSuchSource) throw new ProbeError('not_found', 'chronyd dropped a source while it was read');
  const fits = packet[0] === VERSION && packet.readUInt16BE(6) === command.reply && packet.length >= command.bytes;
  if (status !== STATUS.ok || !fits) throw malformed();
  return packet;
}

/** chrony's own format: a signed 7-bit exponent, then a signed 25-bit coefficient. */
export function readFloat(packet: Buffer, offset: number): number {
  const bits = packet.readInt32BE(offset);
  return ((bits << 7) >> 7) * 2 ** ((bits >> 25) - 25);
}

function readAddress(packet: Buffer, offset: number): string | undefined {
  const family = packet.readUInt16BE(offset + 16);
  if (family === FAMILY.ipv4) return packet.subarray(offset, offset + 4).join('.');
  if (family === FAMILY.unresolved) return `unresolved-${packet.readUInt32BE(offset)}`;
  if (family !== FAMILY.ipv6) return undefined;
  const groups = packet.toString('hex', offset, offset + 16).replace(/.{4}(?!$)/g, '$&:');
  return new SocketAddress({ address: groups, family: 'ipv6' }).address;
}

export function parseTracking(packet: Buffer, wall: number): Omit<DaemonReport, 'peers'> {
  const leap = packet.readUInt16BE(54);
  const stratum = packet.readUInt16BE(52);
  const rootDelay = readFloat(packet, 92);
  const rootDispersion = readFloat(packet, 96);
  if (leap > LEAP_UNSYNCHRONISED || stratum > 16 || rootDelay < 0 || rootDispersion < 0) throw malformed();
  if (leap === LEAP_UNSYNCHRONISED) return { measurement: 'unsynchronised' };
  const reference = readAddress(packet, 32) ?? referenceName(packet.subarray(28, 32), 1);
  const facts = { stratum, leap: leapSeconds(leap), rootDelay, rootDispersion, reference };
  if (isOwnClock(reference)) return { facts, measurement: 'local_clock' };
  const offset = readFloat(packet, 68);
  const updated = (packet.readUInt32BE(56) % NO_HIGH_SECONDS) * 2 ** 32 + packet.readUInt32BE(60);
  return {
    facts,
    jitter: readFloat(packet, 76),
    // chronyd gives how fast the oscillator runs; the correction is the opposite.
    frequency: -readFloat(packet, 80) / 1e6,
    measurement: {
      offset,
      // The float keeps 24 bits, which is 0.2 ms of an hour's offset.
      error: rootDelay / 2 + rootDispersion + Math.abs(offset) / 2 ** 23,
      update: packet.toString('hex', 56, 68),
      age: Math.max(0, wall + offset - updated),
      present: true,
    },
  };
}

export const parseSourceCount = (packet: Buffer): number => packet.readUInt32BE(28);

export function parseSource(packet: Buffer): Peer {
  const isClock = packet.readUInt16BE(54) === REFERENCE_CLOCK_MODE;
  const reach = packet.readUInt16BE(58) & 0xff;
  return {
    name: (isClock ? undefined : readAddress(packet, 28)) ?? referenceName(packet.subarray(28, 32), 1),
    state: PEER_STATES[packet.readUInt16BE(52)] ?? 'unusable',
    reach,
    // chronyd gives its own time minus the source's.
    ...(reach !== 0 && { stratum: packet.readUInt16BE(50), offset: -readFloat(packet, 68) }),
  };
}
