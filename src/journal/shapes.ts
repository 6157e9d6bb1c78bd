import { z } from 'zod';
import type { Event, StoredRecord } from './model.ts';

// A checksum shows only that a line is as it was written, and its writer may have been broken or of a later release.
// What a reader computes with is checked here. Other fields pass through.

const number = z.number();
const text = z.string().max(1024);
const bracket = z.object({ lo: number, hi: number });
const direction = z.enum(['early', 'late']);
const cluster = z.record(z.string(), z.string()).optional();

export const tenureShape = z.object({
  member: text,
  serial: number,
  since: number,
  start: bracket,
  end: bracket,
  open: z.boolean(),
  term: number.optional(),
  gap: number.optional(),
  silences: z.array(bracket).optional(),
  position: z.object({ from: number, to: number }).optional(),
  clock: bracket.optional(),
});

const party = z.object({ member: text, host: text.optional(), ledFor: number });
const overlap = z.object({
  since: number,
  length: bracket,
  proven: z.boolean(),
  stale: text.optional(),
  successor: text.optional(),
  parties: z.tuple([party, party]).optional(),
  causes: z.array(z.object({ member: text, type: text, size: number, text: z.string().optional() })).optional(),
  holders: z.array(text).optional(),
});

const sized = z.object({ size: number, since: number.optional() });
const ofElection = z.object({ election: text, host: text.optional() });
const ofStore = z.object({ store: text, member: text, host: text.optional() });
const ofAgent = z.object({ agent: z.string(), cluster });

const EVENTS: Record<Event['type'], z.ZodType> = {
  start: z.object({ version: text, judge: text.optional() }),
  stop: z.object({ judge: text.optional() }),
  step: sized,
  leap: sized,
  suspend: sized,
  freeze: sized,
  slew: sized,
  stall: sized,
  tenure: ofElection.extend({ tenure: tenureShape }),
  member: ofElection.extend({ member: text, expectedMembers: number }),
  unled: ofElection.extend({ since: number }),
  holder: ofElection.extend({ holders: z.array(text) }),
  member_step: ofElection.extend({ member: text, size: number }),
  violation: ofStore.extend({ direction, skew: bracket }),
  prediction: ofStore.extend({ direction: direction.optional(), skew: bracket, clockOffset: number.optional() }),
  store_step: ofStore.extend({ size: number }),
  resurrection: ofStore,
  missed_deletion: ofStore,
  blind: z.object({ probe: text, target: text, since: number, of: z.object({ group: text, member: text }).optional() }),
  overlap: ofElection.extend({
    cluster,
    overlap: z.union([
      overlap.extend({
        members: z.tuple([text, text]),
        until: number,
        certainty: z.enum(['proven', 'apparent', 'possible']),
        basis: text,
      }),
      // As release 0.1 wrote it.
      overlap.extend({ members: z.never().optional(), stale: text, successor: text }),
    ]),
  }),
  relayed: ofAgent.extend({ record: z.custom((record) => isSound(record) && isOwnEvent(record.event)) }),
  exchange: ofAgent.extend({
    exchange: z.object({ host: text, epoch: text, uptime: number, wall: number, sent: number, received: number }),
    cursor: z.object({ epoch: text, uptime: number }).optional(),
  }),
};

/** What every record has, whatever its event. */
export const recordShape = z.object({
  host: text,
  epoch: text,
  uptime: number,
  wall: number,
  offset: number.optional(),
  errorBound: number.optional(),
  dropped: number.optional(),
  event: z.object({ type: text, at: number }),
});

/** Whether it is a sort of event that this release knows, and that a daemon sees for itself. */
export const isOwnEvent = ({ type }: Event): boolean =>
  Object.hasOwn(EVENTS, type) && type !== 'overlap' && type !== 'relayed' && type !== 'exchange';

const COMPILED = new Map<z.ZodType, z.ZodType>();
/** A report checks a million records. Compiling waits for the first use, so that it does not slow a daemon's start. */
const compiled = (shape: z.ZodType) => COMPILED.getOrInsertComputed(shape, () => z.compile(shape));

/** Whether a reader can take it. An event of a later release is sound: readers pass over it. */
export function isSound(record: unknown): record is Omit<StoredRecord, 'seq'> {
  if (!compiled(recordShape).safeParse(record).success) return false;
  const { event } = record as StoredRecord;
  return !Object.hasOwn(EVENTS, event.type) || compiled(EVENTS[event.type]).safeParse(event).success;
}

/** Undefined for text that is no JSON, or is not a sound record. */
export function parseRecord(json: string): StoredRecord | undefined {
  try {
    const record = JSON.parse(json);
    return Number.isSafeInteger(record.seq) && isSound(record) ? (record as StoredRecord) : undefined;
  } catch {
    return undefined;
  }
}
