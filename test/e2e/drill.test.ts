import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { parseExposition, startDaemon } from '../rig/daemon.ts';
import { drillNeeds, runDrill, services, startDrill } from '../rig/drill.ts';
import { freePort, scratchFolder, until } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const faults = (...each) => each.map((fault) => `--fault=${fault}`);
const outcomes = ({ trials }) => trials.map(({ outcome }) => outcome);

/** The kernel's letter for a process's state. A zombie has ended, whether or not anything has yet waited for it. */
function stateOf(pid) {
  try {
    return /\) (\S)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))[1].replace('Z', '');
  } catch {
    return '';
  }
}

/** Puts a program in front of each member's command. */
function wrapped(config, ...wrapper) {
  for (const member of config.drill.members) member.command.unshift(...wrapper);
  return config;
}

describeWith(drillNeeds, 'skewwatch drill', () => {
  test.concurrent("a search finds the example's margin, and writes the timeline and JUnit XML", async ({ expect }) => {
    const [html, xml] = ['drill.html', 'drill.xml'].map((file) => join(scratchFolder(), file));
    const run = await runDrill(await services.example(), `--output.html=${html}`, `--output.junit=${xml}`);
    expect(run.code, run.output).toBe(1);
    expect(
      run.findings.map(({ code, level }) => `${code} ${level}`),
      run.output,
    ).toEqual(['cut ok', 'pause ok', 'backward_step critical', 'forward_step ok', 'lease_margin warning']);
    // No step within the true margin of 1 s can do harm. How close it comes is for the benchmark to measure.
    const harmful = run.trials.filter(({ outcome }) => outcome === 'two_leaders').map(({ size }) => size);
    expect(Math.min(...harmful)).toBeGreaterThan(1);
    expect(harmful.length).toBeGreaterThan(1);
    expect(readFileSync(xml, 'utf8')).toContain('tests="4" failures="1" errors="0"');
    const report = JSON.parse(/id="report">(.*?)<\/script>/.exec(readFileSync(html, 'utf8'))[1]);
    const { overlaps } = report.timeline.groups.find(({ name }) => name === 'billing');
    expect(overlaps.filter(({ certainty }) => certainty === 'proven')).toHaveLength(harmful.length);
  });

  test.concurrent('skewwatch/lease passes, and is told what could have been missed', async ({ expect }) => {
    const run = await runDrill(await services.lease(), ...faults('step=-6s', 'step=+6s', 'pause=5s', 'cut=5s'));
    expect(run.code, run.output).toBe(0);
    expect(run.output.match(/Any overlap longer than .* would have been seen/g)).toHaveLength(4);
  });

  test.concurrent('redis-semaphore goes on leading when it is cut off, as the metrics show', async ({ expect }) => {
    const address = `127.0.0.1:${await freePort()}`;
    const drill = startDrill(await services.redisMutex(), ...faults('cut=4s'), `--web.listen-address=${address}`);
    await drill.until(() => drill.output().includes('Serving for'));
    const metrics = parseExposition(await (await fetch(`http://${address}/metrics`)).text());
    expect(metrics.value('skewwatch_overlaps_total', { election: 'billing', certainty: 'proven' })).toBe(1);
    drill.signal('SIGINT');
    expect(await drill.result()).toMatchObject({
      code: 1,
      findings: [{ headline: 'A cut of 4 s gives two leaders.' }],
    });
  });

  test.concurrent('a Java service falls to a backward step', async ({ expect }) => {
    const run = await runDrill(await services.java(), ...faults('step=+3s', 'step=-3s'));
    expect(outcomes(run), run.output).toEqual(['one_leader', 'two_leaders']);
  });

  test.concurrent('a Python service falls to a forward step', async ({ expect }) => {
    const run = await runDrill(await services.python(), ...faults('step=-3s', 'step=+3s'));
    expect(outcomes(run), run.output).toEqual(['one_leader', 'two_leaders']);
  });

  // With `match`, the claim carries no clock, and only the Date header is left.
  const WITHOUT_FAKETIME = ['env', '-u', 'LD_PRELOAD'];
  const NO_DATE =
    "--import=data:text/javascript,Object.defineProperty(process.getBuiltinModule('http').ServerResponse.prototype,'sendDate',{set(){}})";
  test.concurrent.for([
    ['that the claim does not show is no pass', undefined, WITHOUT_FAKETIME, 2, 'did not show the step'],
    [
      'that the Date header does not show is no pass',
      { field: 'leader' },
      WITHOUT_FAKETIME,
      2,
      'did not show the step',
    ],
    ['that cannot be checked is no pass', { field: 'leader' }, ['env', `NODE_OPTIONS=${NO_DATE}`], 2, 'is unverified'],
    ['that the Date header shows is a pass', { field: 'leader' }, [], 0, 'does not give two leaders'],
  ])('a step %s', async ([, match, wrapper, code, words], { expect }) => {
    const config = wrapped(await services.example('--monotonic'), ...wrapper);
    config.elections[0].match = match;
    const run = await runDrill(config, ...faults('step=-2s'));
    expect(run.code, run.output).toBe(code);
    expect(run.output).toContain(words);
  });

  test.concurrent('it stops if a member goes round its proxy, and the daemon runs no command', async ({ expect }) => {
    const config = await services.example();
    const marker = join(scratchFolder(), 'ran');
    const members = config.drill.members.map(({ name }) => ({ name, command: ['touch', marker, '{store}'] }));
    await (await startDaemon({ ...config, drill: { ...config.drill, members } })).stop();
    config.drill.start_timeout = '15s';
    config.drill.members[1].command.push(`--store=${config.drill.store}`);
    const run = await runDrill(config);
    expect(run.code, run.output).toBe(2);
    expect(run.output).toContain('b has sent nothing to {store}');
    expect(existsSync(marker)).toBe(false);
  });

  test.concurrent('a short cut is no pass if the leader used its proxy only to find the store', async ({ expect }) => {
    const config = await services.example();
    for (const { command } of config.drill.members) {
      command.splice(1, 0, "--import=data:text/javascript,await fetch('http://{store}/')");
      command.push(`--store=${config.drill.store}`);
    }
    const run = await runDrill(config, ...faults('cut=4s'));
    expect(run.code, run.output).toBe(2);
    expect(run.output).toContain('sent nothing to {store}');
  });

  test.concurrent('it stops at two leaders with no fault', async ({ expect }) => {
    const config = await services.redisMutex();
    config.drill.members[1].command.splice(-1, 1, 'another lock');
    const run = await runDrill(config);
    expect(run, run.output).toMatchObject({ code: 1, trials: [] });
    expect(run.output).toContain('There were two leaders with no fault applied.');
  });

  test.concurrent('a command passes through no shell, and one that ends stops the drill', async ({ expect }) => {
    const config = await services.example();
    config.drill.members[1].command = ['sh', '-c', 'echo "$1"; sleep 1', '{store}', '$HOME; `true` *'];
    const run = await runDrill(config, '--show-output');
    expect(run.code, run.output).toBe(2);
    expect(run.output).toContain('b | $HOME; `true` *');
    expect(run.output).toContain('b exited with code 0 with no fault applied');
  });

  test.concurrent.for(['SIGINT', 'SIGKILL'])('%s in mid-pause leaves no process behind', async (signal, { expect }) => {
    // A wrapper script, the service behind it, and a helper that has left their process group.
    const script = 'setsid sleep 600 & helper=$!; "$@" & echo "pids $$ $helper $!"; wait';
    const config = wrapped(await services.example(), 'sh', '-c', script, 'wrapper');
    const drill = startDrill(config, ...faults('pause=5m'), '--show-output');
    const pids = () => [...drill.output().matchAll(/pids (.*)/g)].flatMap(([, list]) => list.split(' '));
    await drill.until(() => pids().filter((pid) => stateOf(pid) === 'T').length === 3);
    expect(await drill.stop(signal)).toBe(signal === 'SIGINT' ? 2 : signal);
    expect(pids()).toHaveLength(6);
    await until(() => pids().every((pid) => !stateOf(pid)), 20_000);
  });
});
