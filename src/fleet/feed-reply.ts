import { z } from 'zod';
import { ProbeError } from '../core/probe.ts';
import type { FeedReply } from '../journal/model.ts';

// An agent may be broken, or of a later release. What the proof computes with is checked here; the rest passes through.

const number = z.number();
const text = z.string().max(1024);
const bracket = z.object({ lo: number, hi: number });

const tenure = z.object({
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

const members = z.array(z.object({ name: text, host: text.optional() }));

const status = z.object({
  host: text,
  epoch: text,
  uptime: number,
  wall: number,
  clock: z.object({
    sources: z.array(z.object({ source: text })),
    offset: number.optional(),
    errorBound: number.optional(),
  }),
  elections: z.array(
    z.object({
      name: text,
      fenced: z.boolean(),
      expectedMembers: number,
      floor: number.optional(),
      members,
      store: z.object({ holders: z.array(text) }).optional(),
      tenures: z.array(tenure),
    }),
  ),
  ttl: z.array(z.object({ name: text, members })),
  probes: z.array(z.object({ probe: text, target: text })),
});

const reply = z.object({ daemon: text, status, records: z.array(z.unknown()), more: z.boolean(), missed: z.boolean() });

const sized = z.object({ size: number });
const ofMember = z.object({ store: text, member: text });

const EVENTS: Record<string, z.ZodType> = {
  start: z.object({ version: text }),
  stop: z.object({}),
  ...Object.fromEntries(['step', 'leap', 'suspend', 'freeze', 'slew', 'stall'].map((type) => [type, sized])),
  tenure: z.object({ election: text, tenure }),
  member: z.object({ election: text, member: text, expectedMembers: number }),
  holder: z.object({ election: text, holders: z.array(text) }),
  member_step: sized.extend({ election: text, member: text }),
  violation: ofMember.extend({ skew: bracket }),
  prediction: ofMember.extend({ skew: bracket }),
  store_step: ofMember.extend({ size: number }),
  resurrection: ofMember,
  missed_deletion: ofMember,
  blind: z.object({ probe: text, target: text, since: number }),
};

const record = z.object({
  host: text,
  epoch: text,
  uptime: number,
  wall: number,
  event: z.object({ type: text, at: number }),
});

export function readFeedReply(json: unknown): FeedReply {
  const { success } = reply.safeParse(json);
  const checked = json as FeedReply;
  if (!success || !checked.records.every((each) => record.safeParse(each).success))
    throw new ProbeError('malformed', "the reply is not a skewwatch agent's; check the address");
  return checked;
}

/** False for an event that is damaged, or that only a later release knows. */
export const isUsable = ({ event }: FeedReply['records'][number]): boolean =>
  Object.hasOwn(EVENTS, event.type) && (EVENTS[event.type] as z.ZodType).safeParse(event).success;
