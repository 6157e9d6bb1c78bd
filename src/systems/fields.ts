import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { parseDuration } from '../core/duration.ts';

/** Config fields that every system's schema is built from. No message here repeats a value: it may be a secret. */

export function suggest(word: string, known: readonly string[]): string {
  const nearest = closest(word.toLowerCase(), known);
  const near = nearest !== undefined && distance(word.toLowerCase(), nearest) <= Math.max(2, word.length / 3);
  return near ? `did you mean "${nearest}"?` : `expected one of: ${known.join(', ')}`;
}

/** A mapping that refuses keys it does not know. */
export const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `unknown key; ${suggest(issue.keys[0] ?? '', Object.keys(shape))}`
        : undefined,
  });

export const text = z.string().min(1, 'expected some text');

/** Becomes a label value. A slash would be ambiguous in `<election>/<member>`, but is harmless. */
export const name = text
  .max(253, 'expected at most 253 characters')
  .regex(/^[^\p{Cc}]*$/u, 'expected one line of text');

const DURATION = 'expected a duration such as 250ms, 5s or 1m30s';
const BARE_NUMBER = `${DURATION}; a bare number is refused because it could mean seconds or milliseconds`;

/** Seconds, once parsed. */
export const duration = z
  .string({ error: (issue) => (typeof issue.input === 'number' ? BARE_NUMBER : DURATION) })
  .transform((input, context) => {
    const seconds = parseDuration(input.trim());
    if (seconds === undefined)
      context.addIssue({ code: 'custom', message: /^[\d.]+$/.test(input) ? BARE_NUMBER : DURATION });
    return seconds ?? z.NEVER;
  });

/** An interval or a timeout. */
export const period = duration.refine(
  (seconds) => seconds >= 0.001 && seconds <= 86_400,
  'expected between 1ms and 24h',
);

/** Why a well-formed URL can never work with some system. */
export type UrlFault = (url: string) => string | undefined;

export const url = (schemes: readonly string[], faultOf?: UrlFault) =>
  text.superRefine((input, context) => {
    const parsed = URL.parse(input);
    const isOneServer = parsed && schemes.includes(parsed.protocol.slice(0, -1)) && /^[^,]+$/.test(parsed.host);
    const message = isOneServer
      ? faultOf?.(input)
      : `expected the URL of one server, starting with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}`;
    if (message) context.addIssue({ code: 'custom', message });
  });

/** How to get in. A key that ends in `_file` is read relative to the config file. */
export const accessFields = {
  username: text.optional(),
  password: text.optional(),
  password_file: text.optional(),
  password_env: text.optional(),
  bearer_token: text.optional(),
  bearer_token_file: text.optional(),
  bearer_token_env: text.optional(),
  tls: section({
    ca_file: text.optional(),
    cert_file: text.optional(),
    key_file: text.optional(),
    server_name: text.optional(),
    insecure_skip_verify: z.boolean().optional(),
  })
    .refine((tls) => !tls.cert_file === !tls.key_file, 'expected cert_file and key_file together')
    .optional(),
};

export type Access = z.infer<z.ZodObject<typeof accessFields>>;

/** Refuses a second entry with the same name. */
export function uniqueNames(entries: readonly { name: string }[], context: z.RefinementCtx): void {
  const seen = new Set<string>();
  entries.forEach((entry, index) => {
    if (seen.has(entry.name))
      context.addIssue({ code: 'custom', path: [index, 'name'], message: 'this name is used twice' });
    seen.add(entry.name);
  });
}
