import { writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { loadConfig } from '../../config/load.ts';
import { formatDuration, parseDuration } from '../../core/duration.ts';
import { createLog } from '../../core/log.ts';
import type { Duration } from '../../core/time.ts';
import { UserError } from '../../core/user-error.ts';
import { conclusionsOf, EXIT_CODES, verdictOf } from '../../drill/conclusions.ts';
import { Drill } from '../../drill/drill.ts';
import { findLibfaketime, INSTALL_LIBFAKETIME } from '../../drill/fake-clock.ts';
import { parseFault } from '../../drill/fault.ts';
import { DrillStopped, isStep } from '../../drill/model.ts';
import { json, junit, text, timeline } from '../../drill/outputs.ts';
import { setUp } from '../../drill/setup.ts';
import { Stage } from '../../drill/stage.ts';
import { count, printable } from '../../findings/words.ts';
import { exitAtOnce } from '../../systems/kernel/exit.ts';
import { createApp } from '../../web/app.ts';
import { listen, parseListenAddress } from '../../web/server.ts';

export interface Flags {
  'config.file': string;
  fault?: string[];
  budget?: string;
  'output.html'?: string;
  'output.json'?: string;
  'output.junit'?: string;
  showOutput?: boolean;
  libfaketime?: string;
  'web.listenAddress'?: string;
  'web.linger': string;
}

const OUTPUTS = [
  ['output.html', timeline],
  ['output.json', json],
  ['output.junit', junit],
] as const;

const BUDGET_IN_LEASES = 60;
const SHORTEST_BUDGET: Duration = 120;

function durationOf(flag: string, value: string): Duration {
  const duration = parseDuration(value);
  if (duration === undefined || duration > 7 * 86_400)
    throw new UserError(`--${flag}: expected a duration such as 5m, of at most 7d`);
  return duration;
}

function write(flag: string, path: string, content: string): void {
  try {
    writeFileSync(path, content);
  } catch (error) {
    throw new UserError(`--${flag}: cannot be written (${(error as NodeJS.ErrnoException).code})`);
  }
}

/** Everything that can be refused is refused before a member starts. */
async function prepare(flags: Flags) {
  const faults = flags.fault?.map(parseFault);
  if (faults && flags.budget) throw new UserError('--budget: applies only to a search, so not with --fault');
  if (process.platform === 'win32') throw new UserError('The drill needs POSIX signals; on Windows, run it in WSL.');
  const setup = setUp(await loadConfig(flags['config.file']));
  const needsClocks = faults?.some(({ kind }) => isStep(kind)) ?? true;
  const libfaketime = needsClocks ? findLibfaketime(flags.libfaketime) : undefined;
  if (faults && needsClocks && !libfaketime) throw new UserError(`${INSTALL_LIBFAKETIME}.`);
  const budget = flags.budget
    ? durationOf('budget', flags.budget)
    : Math.max(SHORTEST_BUDGET, BUDGET_IN_LEASES * setup.drill.lease);
  const address = flags['web.listenAddress'] === undefined ? undefined : parseListenAddress(flags['web.listenAddress']);
  const linger = durationOf('web.linger', flags['web.linger']);
  // This also keeps an earlier run's pass from being taken for this one's.
  for (const [flag] of OUTPUTS) if (flags[flag] !== undefined) write(flag, flags[flag], '');
  return { faults, setup, libfaketime, budget, address, linger };
}

function abortOnSignals(): AbortSignal {
  const interrupted = new AbortController();
  const interrupt = () => interrupted.abort(new DrillStopped('it was interrupted'));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, interrupt);
  for (const stream of [process.stdout, process.stderr]) stream.on('error', interrupt);
  return interrupted.signal;
}

/** Progress goes to stderr, and the conclusions to stdout. */
const tell = (line: string) => console.error(printable(line));

export async function runDrill(flags: Flags): Promise<void> {
  const { faults, setup, libfaketime, budget, address, linger } = await prepare(flags);
  const stage = await Stage.open(setup, {
    folder: dirname(resolve(flags['config.file'])),
    libfaketime,
    signal: abortOnSignals(),
    onOutput: flags.showOutput ? (member, line) => tell(`${member} | ${line}`) : undefined,
  });
  let exitCode: number;
  try {
    const server = address && (await listen(createApp(stage.daemon), address, { log: createLog('error') }));
    const plan = faults ? `trying ${count(faults.length, 'fault')}` : `searching for at most ${formatDuration(budget)}`;
    tell(`Drilling ${setup.election.name}: ${plan}. This machine's clock is not touched.`);
    if (!faults && !libfaketime) tell(`No step will be tried: ${INSTALL_LIBFAKETIME}.`);
    if (server) tell(`The page is at ${server.url}/ and the metrics at ${server.url}/metrics.`);
    const onProgress = (elapsed: Duration, news: string) => tell(`${elapsed.toFixed(1).padStart(6)} s  ${news}`);
    const drill = new Drill(stage, { faults, budget, onProgress });
    const results = await drill.run();
    exitCode = EXIT_CODES[verdictOf(conclusionsOf(results))];
    await new Promise((written) => process.stdout.write(`\n${text(results)}\n`, written));
    for (const [flag, render] of OUTPUTS)
      if (flags[flag] !== undefined) write(flag, flags[flag], await render(results, stage.daemon));
    if (server && linger > 0 && !results.stopped) {
      tell(`\nServing for ${formatDuration(linger)} more, so that your alerts can fire. Ctrl+C ends it.`);
      await drill.recover();
      await stage.wait(linger).catch(() => {});
    }
  } finally {
    await stage.close();
  }
  await exitAtOnce(exitCode);
}
