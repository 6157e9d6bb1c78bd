import type { DaemonReport } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { leapSeconds } from '../ntp/packet.ts';

/** Over two of its longest default polls. If a spike is still its last sample by then, its server has fallen silent. */
const LONGEST_SPIKE: Duration = 4500;

/** Times are in microseconds. */
type NtpMessage = [
  leap: number,
  version: number,
  mode: number,
  stratum: number,
  precision: number,
  rootDelay: number,
  rootDispersion: number,
  referenceId: number[],
  sent: number,
  arrived: number,
  left: number,
  received: number,
  spike: boolean,
  packets: number,
  jitter: number,
];

interface Properties {
  NTPMessage: { data: NtpMessage };
  ServerName: { data: string };
  Frequency: { data: number };
}

function toReport({ NTPMessage, ServerName, Frequency }: Properties, wall: number): DaemonReport {
  const [leap, , , stratum, , delay, dispersion, , sent, arrived, left, received, spike, packets, jitter] =
    NTPMessage.data;
  const counts = [leap, stratum, delay, dispersion, sent, arrived, left, received, packets, jitter];
  const reference = ServerName.data.slice(0, 253);
  if (!counts.every((count) => Number.isSafeInteger(count) && count >= 0)) throw new RangeError();
  if (typeof reference !== 'string' || !Number.isSafeInteger(Frequency.data)) throw new TypeError();
  if (packets === 0) return { measurement: 'unsynchronised', peers: [] };
  const facts = {
    stratum,
    leap: leapSeconds(leap),
    rootDelay: delay / 1e6,
    rootDispersion: dispersion / 1e6,
    reference,
  };
  const report = { facts, frequency: Frequency.data / 65_536e6, jitter: jitter / 1e6, peers: [] };
  // The clock now follows the server's time if timesyncd has stepped it, and its own earlier time if not.
  const age = Math.min(Math.abs(wall - received / 1e6), Math.abs(wall - left / 1e6));
  if (spike) return { ...report, measurement: age < LONGEST_SPIKE ? 'spike' : 'unsynchronised' };
  const roundTrip = Math.abs(received - sent - (left - arrived));
  return {
    ...report,
    measurement: {
      offset: (arrived - sent + (left - received)) / 2e6,
      error: (roundTrip / 2 + delay / 2 + dispersion + 1) / 1e6,
      update: `${packets} ${received}`,
      age,
      present: false,
    },
  };
}

/** Reads what `busctl --json` prints for all of timesyncd's properties. */
export function parseProperties(json: string, wall: number): DaemonReport {
  try {
    return toReport(JSON.parse(json).data[0], wall);
  } catch {
    throw new ProbeError('malformed', "timesyncd's properties are not as expected; systemd 240 or later is needed");
  }
}
