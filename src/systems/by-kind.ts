import { z } from 'zod';
import { suggest } from './fields.ts';

/** One of several mappings, chosen by its `kind`. */
export function byKind<Output>(options: z.ZodObject[]): z.ZodType<Output> {
  const names = options.map((option) => String((option.shape.kind as z.ZodLiteral).value));
  return z.discriminatedUnion('kind', options as [z.ZodObject], {
    error: (issue) => {
      if (issue.code !== 'invalid_union') return undefined;
      const { kind } = issue.input as { kind?: unknown };
      return typeof kind === 'string'
        ? `unknown kind; ${suggest(kind, names)}`
        : `expected one of: ${names.join(', ')}`;
    },
  }) as unknown as z.ZodType<Output>;
}
