import { Command } from 'commander';
import { loadConfig } from '../config/load.ts';
import { parseDuration } from '../core/duration.ts';
import { UserError } from '../core/user-error.ts';
import { exitAtOnce } from '../systems/kernel/exit.ts';
import { accessOf, addAccessFlags, type Flags } from './access-flags.ts';
import { EXIT_CODES, verdictOf } from './check/verdict.ts';

async function check(url: string | undefined, flags: Flags): Promise<void> {
  // Node's own code for a crash is 1, which here would mean that a fault was found.
  process.once('uncaughtException', (error) => {
    console.error(`The check itself failed (${error.name}).`);
    process.exit(EXIT_CODES.unknown);
  });
  const timeout = parseDuration(flags.timeout ?? '');
  if (!timeout) throw new UserError('--timeout: expected a duration such as 30s');
  if (url !== undefined && flags['config.file'] !== undefined)
    throw new UserError('expected either a URL or --config.file');
  const [{ survey, surveyDaemon }, { renderJson, renderText }] = await Promise.all([
    import('./check/survey.ts'),
    import('./check/render.ts'),
  ]);
  const result =
    url === undefined
      ? await survey(await loadConfig(flags['config.file']), timeout)
      : await surveyDaemon({ ...accessOf(flags, ''), url }, timeout);
  const exit = () => exitAtOnce(EXIT_CODES[verdictOf(result.findings)]);
  // A driver may keep a socket open, so the exit is not left to the event loop.
  process.stdout.on('error', exit).write(`${(flags.json ? renderJson : renderText)(result)}\n`, exit);
}

export const checkCommand = new Command('check')
  .description('Probe everything once and print a diagnosis')
  .argument('[url]', 'a running daemon to ask instead; a hub answers for its whole fleet')
  .option('--config.file <path>', 'what to probe; with none, only the local clock')
  .option('--json', 'print JSON')
  .option('--timeout <duration>', 'the longest that it may probe', '30s')
  .addHelpText('after', '\nExits 0 when healthy, 1 on a fault found, and 2 when it cannot tell.')
  .exitOverride(({ exitCode }) => process.exit(exitCode && EXIT_CODES.unknown))
  .action(check);

addAccessFlags(checkCommand, '', 'Access to that daemon:');
