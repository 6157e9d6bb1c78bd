import type { DaemonReport, Peer } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import { isOwnClock, LEAP_UNSYNCHRONISED, leapSeconds, STRATUM_UNSYNCHRONISED } from '../ntp/packet.ts';

/** NTP's control messages, mode 6: RFC 9327. */
export const OPCODE = { readStatus: 1, readVariables: 2 };
const VERSION_2_MODE_6 = (2 << 3) | 6;
const FLAG = { response: 0x80, error: 0x40, more: 0x20 };
const HEADER_BYTES = 12;
const MOST_FRAGMENTS = 32;
/** By the selection field of a peer's status word. */
const PEER_STATES: Peer['state'][] = [
  'unusable',
  'falseticker',
  'candidate',
  'candidate',
  'combined',
  'candidate',
  'selected',
  'selected',
];

export function buildRequest(opcode: number, sequence: number, association: number): Buffer {
  const packet = Buffer.alloc(HEADER_BYTES);
  packet.set([VERSION_2_MODE_6, opcode]);
  packet.writeUInt16BE(sequence, 2);
  packet.writeUInt16BE(association, 6);
  return packet;
}

const malformed = () =>
  new ProbeError('malformed', "the reply is not ntpd's; check the port, and that ntpq can read it");

/** Takes the packets that follow one request, in any order, and gives the payload once it is whole. */
export function reassembler(opcode: number, sequence: number): (packet: Buffer) => Buffer | ProbeError | undefined {
  const fragments = new Map<number, Buffer>();
  let length: number | undefined;
  return (packet) => {
    if (packet.length < HEADER_BYTES || (packet.readUInt8(0) & 7) !== 6) return malformed();
    const flags = packet.readUInt8(1);
    if (!(flags & FLAG.response) || (flags & 0x1f) !== opcode || packet.readUInt16BE(2) !== sequence)
      return malformed();
    if (flags & FLAG.error) throw new ProbeError('status', 'ntpd refuses the query; check its restrict lines');
    const offset = packet.readUInt16BE(8);
    const count = packet.readUInt16BE(10);
    if (HEADER_BYTES + count > packet.length || fragments.size >= MOST_FRAGMENTS) throw malformed();
    fragments.set(offset, packet.subarray(HEADER_BYTES, HEADER_BYTES + count));
    if (!(flags & FLAG.more)) length = offset + count;

    const ordered = [...fragments].sort(([a], [b]) => a - b);
    let end = 0;
    for (const [start, data] of ordered) {
      if (start < end) throw malformed();
      if (start > end) return undefined;
      end += data.length;
    }
    return end === length ? Buffer.concat(ordered.map(([, data]) => data)) : undefined;
  };
}

export function parseAssociations(payload: Buffer): { id: number; state: Peer['state'] }[] {
  return Array.from({ length: payload.length >> 2 }, (_, index) => ({
    id: payload.readUInt16BE(index * 4),
    state: PEER_STATES[payload.readUInt8(index * 4 + 2) & 7] ?? 'unusable',
  }));
}

/** `name=value` pairs, set off by commas. A value may be quoted. */
function readVariables(payload: Buffer) {
  const pairs = payload.toString('latin1').matchAll(/(?:^|,)\s*(\w+)=(?:"([^"]*)"|([^,\s\0]*))/g);
  const values = new Map([...pairs].map(([, name, quoted, bare]) => [name, quoted ?? bare]));
  const text = (name: string, shape: RegExp) => {
    const value = values.get(name);
    if (value === undefined || !shape.test(value)) throw malformed();
    return value;
  };
  const number = (name: string, shape = /^\d{1,13}(\.\d+)?$/) => Number(text(name, shape));
  return {
    has: (name: string) => values.has(name),
    text,
    number,
    signed: (name: string) => number(name, /^[+-]?\d{1,13}(\.\d+)?$/),
    /** Whole seconds of an NTP timestamp. */
    seconds: (name: string) => Number.parseInt(text(name, /^0x[\da-f]{8}\.[\da-f]{8}$/i), 16),
  };
}

const LABEL = /^[ -~]{0,64}$/;

/** The variables of association 0. Durations come in milliseconds. */
export function parseSystem(payload: Buffer): Omit<DaemonReport, 'peers'> {
  const { text, number, signed, seconds } = readVariables(payload);
  const leap = number('leap', /^[0-3]$/);
  const stratum = number('stratum', /^\d{1,3}$/);
  if (leap === LEAP_UNSYNCHRONISED || stratum >= STRATUM_UNSYNCHRONISED) return { measurement: 'unsynchronised' };
  const rootDelay = number('rootdelay') / 1000;
  const rootDispersion = number('rootdisp') / 1000;
  const reference = text('refid', LABEL);
  const facts = { stratum, leap: leapSeconds(leap), rootDelay, rootDispersion, reference };
  // An orphan that leads its group has no peer, and names the loopback address.
  const orphan = reference === '127.0.0.1' && number('peer') === 0;
  if (isOwnClock(reference) || orphan) return { facts, measurement: 'local_clock' };
  const offset = signed('offset') / 1000;
  // ntpd adds the offset itself to its dispersion. Left in, no bracket could ever exclude 0.
  const dispersion = rootDispersion >= Math.abs(offset) ? rootDispersion - Math.abs(offset) : rootDispersion;
  return {
    facts,
    jitter: number('sys_jitter') / 1000,
    frequency: signed('frequency') / 1e6,
    measurement: {
      offset,
      error: rootDelay / 2 + dispersion,
      update: text('reftime', LABEL),
      // In 32 bits, so that it holds across the end of an era.
      age: Math.max(0, (seconds('clock') - seconds('reftime')) | 0),
      present: false,
    },
  };
}

/** Undefined for a `pool` line or an unresolved name. NTPsec 1.2.5 gives those no address, and others the null one. */
export function parsePeer(payload: Buffer, state: Peer['state']): Peer | undefined {
  const { has, text, number, signed } = readVariables(payload);
  if (!has('srcadr')) return undefined;
  const name = text('srcadr', LABEL);
  if (name === '0.0.0.0' || name === '::') return undefined;
  const reach = number('reach', /^0x[\da-f]{1,2}$/i);
  return { name, state, reach, ...(reach !== 0 && { stratum: number('stratum'), offset: signed('offset') / 1000 }) };
}
