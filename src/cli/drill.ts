import { Command } from 'commander';
import type { Flags } from './drill/run.ts';

/** Node's and commander's own code for a failure is 1, which here would mean that an overlap was proven. */
const CANNOT_TELL = 2;

async function drill(flags: Flags): Promise<void> {
  process.once('uncaughtException', (error) => {
    console.error(`The drill itself failed (${error.name}).`);
    process.exit(CANNOT_TELL);
  });
  await (await import('./drill/run.ts')).runDrill(flags);
}

export const drillCommand = new Command('drill')
  .description("Run your service's members under clock steps, pauses and cuts, and look for two leaders")
  .requiredOption('--config.file <path>', 'a config with an election and a drill section')
  .option(
    '--fault <fault>',
    'try only this: step=-2s, step=+2s, pause=15s or cut=15s; can be repeated (default: search every sort)',
    (fault: string, earlier: string[] = []) => [...earlier, fault],
  )
  .option('--budget <duration>', 'the time that a search may take (default: 60 leases, and at least 2m)')
  .option('--output.html <path>', 'write the timeline')
  .option('--output.json <path>', 'write the conclusions and every trial as JSON')
  .option('--output.junit <path>', 'write the conclusions as JUnit XML')
  .option('--show-output', 'show what the members print')
  .option('--libfaketime <path>', 'where libfaketimeMT.so.1 is, if not in a usual place')
  .option('--web.listen-address <host:port>', "serve the drill's metrics and page")
  .option('--web.linger <duration>', 'how long to go on serving after the last trial', '2m')
  .addHelpText('after', '\nExits 0 when no overlap was seen, 1 when one was proven, and 2 when it cannot tell.')
  .exitOverride(({ exitCode }) => process.exit(exitCode && CANNOT_TELL))
  .action(drill);
