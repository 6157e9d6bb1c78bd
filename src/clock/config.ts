import { z } from 'zod';
import { period, section, text } from '../systems/fields.ts';
import { daemonsFor, timeDaemons } from '../systems/time-daemons.ts';
import { serverListFault, serversFromEnvironment } from './config-defaults.ts';
import { SHORTEST_INTERVAL } from './trackers/poll-plan.ts';

const usages = Object.values(timeDaemons).map(({ usage }) => usage);

const servers = z.array(text).superRefine((list, context) => {
  const fault = serverListFault(list);
  if (fault) context.addIssue({ code: 'custom', path: [fault.index], message: fault.message });
});

export const clockSchema = section({
  daemon: text.refine(daemonsFor, `expected auto, none, ${usages.join(', ')}`).default('auto'),
  ntp_servers: servers.default([]),
  ntp_interval: period
    .refine((seconds) => seconds >= SHORTEST_INTERVAL, `expected at least ${SHORTEST_INTERVAL}s, which NTP requires`)
    .optional(),
  smearing: z.array(text).optional(),
})
  .overwrite((clock) => (clock.ntp_servers.length > 0 ? clock : { ...clock, ntp_servers: serversFromEnvironment() }))
  .superRefine(({ ntp_servers, smearing = [] }, context) => {
    const index = smearing.findIndex((source) => source !== 'daemon' && !ntp_servers.includes(source));
    const message = 'expected an entry of ntp_servers, or "daemon" for the local time daemon';
    if (index >= 0) context.addIssue({ code: 'custom', path: ['smearing', index], message });
  });

export type ClockConfig = z.infer<typeof clockSchema>;
