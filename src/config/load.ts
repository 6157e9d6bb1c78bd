import { fork } from 'node:child_process';
import { hostname } from 'node:os';
import { extname } from 'node:path';
import { defaultClockConfig } from '../clock/config-defaults.ts';
import { UserError } from '../core/user-error.ts';
import type { Parsed } from './parse.ts';
import type { Config } from './schema.ts';
import { readSource, type Source } from './source.ts';

const PARSER = new URL(`./parser-process${extname(import.meta.url)}`, import.meta.url);
const PARSER_HEAP_MIB = 2048;
const PARSER_TIME_LIMIT_MS = 120_000;

const parseHere = async (source: Source): Promise<Parsed> => (await import('./parse.ts')).parseConfig(source);

/**
 * A large file takes seconds to parse, and the parser weighs 12 MiB. In a process of its own it holds up no probe,
 * cannot take the daemon down with it, and gives all its memory back.
 */
function parseApart(source: Source): Promise<Parsed> {
  return new Promise((resolve) => {
    const parser = fork(PARSER, {
      execArgv: [`--max-old-space-size=${PARSER_HEAP_MIB}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      // A second SIGHUP to the daemon's process group must not end it.
      detached: true,
      timeout: PARSER_TIME_LIMIT_MS,
    });
    parser.once('spawn', () => parser.send(source, () => {}));
    parser.once('message', (reply: Parsed) => {
      resolve(reply);
      parser.disconnect();
    });
    // No process can be started, as at a limit on their number.
    parser.once('error', () => resolve(parseHere(source)));
    parser.once('close', () =>
      resolve({ fault: `${source.file}: the parser ran out of memory or time; split the file` }),
    );
  });
}

/** A daemon asks for the file to be parsed `apart`. A command that soon ends has no need to. */
export async function loadConfig(file?: string, { apart = false } = {}): Promise<Config> {
  const host = process.env.SKEWWATCH_HOST || hostname();
  if (file === undefined) return { host, clock: defaultClockConfig(), elections: [], ttl: [] };
  const reply = await (apart ? parseApart : parseHere)(await readSource(file));
  if ('fault' in reply) throw new UserError(reply.fault);
  return { ...reply.config, host: reply.config.host ?? host };
}
