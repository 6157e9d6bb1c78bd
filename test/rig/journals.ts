import { mkdirSync, writeFileSync } from 'node:fs';
import { encode, numbered } from '../../src/journal/format.ts';
import { segmentAt } from '../../src/journal/segments.ts';
import { scratchFolder } from './processes.ts';

/** 2026-03-01 14:00:00 UTC. Scripts count true seconds from here. */
export const T0 = 1_772_373_600;

/** Returns the folder. */
export function writeJournal(records, folder = scratchFolder()) {
  mkdirSync(folder, { recursive: true });
  const lines = records.map(({ seq: _, ...record }, index) => encode(numbered(index + 1, JSON.stringify(record))));
  for (let first = 0; first < lines.length; first += 600) {
    writeFileSync(segmentAt(folder, first + 1).path, lines.slice(first, first + 600).join(''));
  }
  return folder;
}

/**
 * A scripted host. `booted` is the true second of its boot, `ahead` its wall clock's error, and `errorBound`, if
 * given, how well its time sources measure that.
 */
export function scriptedHost(
  host,
  { booted = -5000, ahead = 0, errorBound = undefined, epoch = `${host}-boot`, zero = T0 } = {},
) {
  const records = [];
  const up = (second) => second - booted;
  let serial = 0;
  const script = {
    records,
    up,
    add(second, event) {
      const measured = errorBound === undefined ? {} : { offset: -ahead, errorBound };
      records.push({
        host,
        epoch,
        uptime: up(second),
        wall: zero + second + ahead,
        ...measured,
        event: { at: up(second), ...event },
      });
      return script;
    },
    start: (second) => script.add(second, { type: 'start', version: '0.1.0' }),
    step(second, size) {
      ahead += size;
      return script.add(second, { type: 'step', size });
    },
    /** Each edge is known to within `edgeError` on either side. With `open`, `to` is the last yes. */
    leads(election, member, from, to, { edgeError = 0.01, open = false, fenced = false, ...extra } = {}) {
      const edge = (second) => ({ lo: up(second) - edgeError, hi: up(second) + edgeError });
      const tenure = { member, serial: ++serial, since: up(from) + edgeError, start: edge(from), ...extra };
      const event = { type: 'tenure', election, host, fenced };
      script.add(from + edgeError, { ...event, tenure: { ...tenure, end: edge(from), open: true } });
      return script.add(to + edgeError, { ...event, tenure: { ...tenure, end: edge(to), open } });
    },
    /** Writes the records as a daemon would have, and returns the folder. */
    write: (folder = undefined) =>
      writeJournal(
        records.toSorted((a, b) => a.uptime - b.uptime),
        folder,
      ),
  };
  return script;
}

/** a's clock is stepped back 2 s at second 16, so it leads until 32, and b from 31. */
export function leaseIncident(a = {}, b = {}) {
  return [
    scriptedHost('node-a', { ahead: 2, ...a })
      .start(-60)
      .step(16, -2)
      .leads('billing', 'a', 0, 32)
      .add(90, { type: 'stop' }),
    scriptedHost('node-b', { booted: -777, ...b })
      .start(-60)
      .leads('billing', 'b', 31, 80)
      .add(90, { type: 'stop' }),
  ];
}
