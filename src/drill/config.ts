import { z } from 'zod';
import { name, period, section, text, uniqueNames } from '../systems/fields.ts';

export const STORE_PLACEHOLDER = /\{store(?:_host|_port)?\}/g;

const MAX_MEMBERS = 16;
const ADDRESS = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i;

const address = text.transform((input, context) => {
  const [, bracketed, host = bracketed, port] = ADDRESS.exec(input) ?? [];
  if (host && Number(port) >= 1 && Number(port) <= 65_535) return { host, port: Number(port) };
  context.addIssue({ code: 'custom', message: 'expected host:port, such as 127.0.0.1:5432' });
  return z.NEVER;
});

/** YAML reads an unquoted `8081` as a number, and an unquoted `{store}` as a mapping. */
const argument = z
  .union([z.string(), z.int(), z.boolean()], { error: 'expected text; put the value in quotes' })
  .transform(String)
  .refine((value) => !value.includes('\0'), 'expected text with no NUL character');

const member = section({
  name,
  command: z
    .array(argument, { error: 'expected a list such as [java, -jar, app.jar]; it passes through no shell' })
    .refine(([program]) => Boolean(program), 'expected a program, then its arguments'),
  // As pairs, a variable named `password_file` or `tls` is not taken for one of skewwatch's own keys.
  env: z
    .record(z.string().regex(/^[^=\0]+$/), argument)
    .transform((variables) => Object.entries(variables))
    .prefault({}),
});

export const drillSchema = section({
  election: name.optional(),
  lease: period.refine((seconds) => seconds >= 0.1 && seconds <= 3600, 'expected between 100ms and 1h'),
  store: address,
  start_timeout: period.default(60),
  members: z
    .array(member)
    .min(2, 'expected at least two members')
    .max(MAX_MEMBERS, `expected at most ${MAX_MEMBERS} members`)
    .superRefine(uniqueNames),
});

export type DrillConfig = z.infer<typeof drillSchema>;
export type DrillMemberConfig = DrillConfig['members'][number];
