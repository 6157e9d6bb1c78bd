import { z } from 'zod';
import { section, text } from '../systems/fields.js';
import { defaultClockConfig } from './clock-defaults.js';

export const clockSchema = section({
  daemon: text.default(() => defaultClockConfig().daemon),
  ntp_servers: z.array(text).default(() => defaultClockConfig().ntp_servers),
});

export type ClockConfig = z.infer<typeof clockSchema>;
