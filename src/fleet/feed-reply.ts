import { z } from 'zod';
import { ProbeError } from '../core/probe.ts';
import type { FeedReply } from '../journal/model.ts';
import { isOwnEvent, isSound, recordShape, tenureShape } from '../journal/shapes.ts';
import { isFreeLabel } from '../systems/routing-fields.ts';

// An agent may be broken, or of a later release. What the proof computes with is checked here; the rest passes through.

const number = z.number();
const text = z.string().max(1024);

const members = z.array(
  z.object({ name: text, host: text.optional(), clockOffset: number.optional(), clockErrorBound: number.optional() }),
);

const status = z.object({
  host: text,
  epoch: text,
  judge: text.optional(),
  incidents: z.array(z.object({ election: text, since: number, until: number })).optional(),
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
      routing: z
        .record(
          z.string().refine((label) => label === 'severities' || isFreeLabel(label)),
          text,
        )
        .optional(),
      floor: number.optional(),
      floorRatio: number.optional(),
      leaseMargin: number.optional(),
      termRegressionAge: number.optional(),
      members,
      store: z.object({ holders: z.array(text) }).optional(),
      tenures: z.array(tenureShape),
    }),
  ),
  ttl: z.array(z.object({ name: text, members })),
  probes: z.array(z.object({ probe: text, target: text })),
});

const reply = z.object({ daemon: text, status, records: z.array(z.unknown()), more: z.boolean(), missed: z.boolean() });

export function readFeedReply(json: unknown): FeedReply {
  const { success } = reply.safeParse(json);
  const checked = json as FeedReply;
  if (!success || !checked.records.every((each) => recordShape.safeParse(each).success))
    throw new ProbeError('malformed', "the reply is not a skewwatch agent's; check the address");
  return checked;
}

/** False for an event that is damaged, or that only a later release knows. */
export const isUsable = (record: FeedReply['records'][number]): boolean => isOwnEvent(record.event) && isSound(record);
