import { fstatSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { Command, Option } from 'commander';
import { parseDuration } from '../core/duration.ts';
import { UserError } from '../core/user-error.ts';
import type { Report } from '../findings/model.ts';
import { SEGMENT_NAME } from '../journal/segments.ts';
import type { When } from '../report/gather.ts';
import { DEFAULT_LISTEN_ADDRESS } from '../web/server.ts';
import { accessOf, addAccessFlags, type Flags } from './access-flags.ts';

const FORMATS: Record<string, (report: Report) => Promise<string>> = {
  html: async (report) => (await import('../report/html.ts')).html(report),
  markdown: async (report) => (await import('../report/markdown.ts')).markdown(report),
  json: async (report) => `${JSON.stringify(report)}\n`,
};

const BY_EXTENSION: Record<string, string> = {
  '': 'html',
  '.html': 'html',
  '.htm': 'html',
  '.md': 'markdown',
  '.markdown': 'markdown',
  '.txt': 'markdown',
  '.json': 'json',
};

function formatOf({ format, output }: Flags): string {
  const chosen = format ?? (output === undefined ? 'markdown' : BY_EXTENSION[extname(output).toLowerCase()]);
  if (chosen) return chosen;
  throw new UserError(
    `--output: cannot write ${extname(output ?? '')} files; end the name in .html, .md or .json, or give --format`,
  );
}

/** Files are compared, not their names, so a link to a source is refused too. */
async function refuseToOverwrite(output: string, paths: readonly string[]): Promise<void> {
  if (SEGMENT_NAME.test(basename(output)))
    throw new UserError(`--output: ${output} is the name of a journal file; choose another`);
  const target = await stat(output).catch(() => undefined);
  if (!target?.isFile()) return;
  const { filesOf } = await import('../report/sources/files.ts');
  for (const file of (await filesOf(paths)).flatMap(({ files }) => files)) {
    const source = file === '-' ? fstatSync(0) : await stat(file).catch(() => undefined);
    if (source?.dev === target.dev && source.ino === target.ino)
      throw new UserError(`--output: ${output} is one of the report's sources; choose another file`);
  }
}

function whenOf(flags: Flags, name: 'since' | 'until'): When | undefined {
  const text = flags[name];
  if (text === undefined) return undefined;
  const ago = parseDuration(text);
  if (ago !== undefined) return { ago };
  try {
    return { at: Temporal.Instant.from(text).epochMilliseconds / 1000 };
  } catch {
    throw new UserError(`--${name}: expected an age such as 1h, or a time with its zone such as 2026-03-01T14:00:00Z`);
  }
}

async function alertNames(): Promise<string[]> {
  const { alertsOf, areas } = await import('./rules/render.ts');
  return [...new Set(alertsOf(Object.values(areas)).map(({ alert }) => alert))];
}

async function report(given: string[], flags: Flags): Promise<void> {
  const { gather, isUrl } = await import('../report/gather.ts');
  const { prometheus: url, election, output } = flags;
  const timeout = parseDuration(flags.timeout ?? '');
  if (!timeout || timeout > 3600) throw new UserError('--timeout: expected a duration up to 1h, such as 30s');
  if (url !== undefined && !(isUrl(url) && URL.canParse(url)))
    throw new UserError('--prometheus: expected a URL such as http://prometheus:9090');
  if (given.some((source) => isUrl(source) && !URL.canParse(source)))
    throw new UserError('a source starts like a URL but is none');
  const groupBy = flags.groupBy?.split(',').map((label) => label.trim());
  if (groupBy?.some((label) => !/^([a-z_]\w*)?$/i.test(label) || label === 'instance' || label === 'host'))
    throw new UserError(
      "--group-by: expected names of labels that all of an election's daemons share, such as cluster,env",
    );
  const format = formatOf(flags);
  if (output !== undefined)
    await refuseToOverwrite(
      output,
      given.filter((source) => !isUrl(source)),
    );
  const access = accessOf(flags, '');
  const local = `${access.tls ? 'https' : 'http'}://${DEFAULT_LISTEN_ADDRESS}`;
  const made = await gather({
    sources: given.length > 0 || url !== undefined ? given : [local],
    access,
    prometheus: url === undefined ? undefined : { ...accessOf(flags, 'prometheus.'), url },
    alertNames: url === undefined ? undefined : await alertNames(),
    groupBy,
    election,
    since: whenOf(flags, 'since'),
    until: whenOf(flags, 'until'),
    timeout,
    progress: (line) => console.error(line),
  });
  const text = (await FORMATS[format]?.(made)) ?? '';
  if (output === undefined) return console.log('%s', text.trimEnd());
  await writeFile(output, text).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`--output: cannot write ${output} (${error.code})`);
  });
  console.error(`wrote ${output}`);
}

export const reportCommand = new Command('report')
  .description('Merge journals into an incident report')
  .argument(
    '[sources...]',
    "daemons' URLs, journal folders or files, output of journalctl -o json, or - for standard input (default: the local daemon)",
  )
  .option('--prometheus <url>', 'read every daemon that this Prometheus knows, and align them on its scrapes')
  .option('--group-by <labels>', 'the target labels that tell one cluster from another, comma-separated', 'cluster')
  .option('--election <name>', 'only this election')
  .option('--since <age or time>', 'such as 1h or 2026-03-01T14:00:00Z (default: 1h with --prometheus, else all)')
  .option('--until <age or time>', 'the end (default: now)')
  .addOption(
    new Option('--format <format>', "(default: by --output's extension; markdown on standard output)").choices(
      Object.keys(FORMATS),
    ),
  )
  .option('-o, --output <file>', 'where to write (default: standard output)')
  .option('--timeout <duration>', 'for each request', '10s')
  .action(report);

addAccessFlags(reportCommand, '', 'Access to the daemons:');
addAccessFlags(reportCommand, 'prometheus.', 'Access to Prometheus:');
