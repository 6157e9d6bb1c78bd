import { z } from 'zod';

/** YAML's failsafe schema reads a key with no value as empty text. */
const orBlank = <T>(schema: z.ZodType<T>) => z.preprocess((value) => value || undefined, schema.optional());

const groupsSchema = z.array(
  z.object({ targets: orBlank(z.array(z.string())), labels: orBlank(z.record(z.string(), z.string())) }),
);

export type TargetGroups = z.infer<typeof groupsSchema>;

async function parseYaml(source: string): Promise<unknown> {
  const [{ parseDocument }, { expandAliases }] = await Promise.all([import('yaml'), import('../../core/yaml.ts')]);
  // The failsafe schema reads every scalar as text, which is what a label is.
  const document = parseDocument(source, { schema: 'failsafe', merge: true, uniqueKeys: false, logLevel: 'error' });
  if (document.errors[0]) throw document.errors[0];
  expandAliases(document);
  return document.toJS();
}

/** Reads a file in Prometheus's `file_sd` format. Undefined if it is not one. */
export async function parseGroups({
  file,
  source,
}: {
  file: string;
  source: string;
}): Promise<TargetGroups | undefined> {
  try {
    return groupsSchema.parse(file.endsWith('.json') ? JSON.parse(source) : await parseYaml(source));
  } catch {
    return undefined;
  }
}
