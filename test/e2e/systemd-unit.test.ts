import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { debian } from '../rig/packages.ts';
import { listen, scratchFolder, start } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const systemd = debian('systemd');
const strace = debian('strace');
const unit = fileURLToPath(new URL('../../deploy/systemd/skewwatch.service', import.meta.url));
const settings = (key) => [...readFileSync(unit, 'utf8').matchAll(new RegExp(`^${key}=(.*)$`, 'gm'))].map((m) => m[1]);

async function analyze(...args) {
  const [libraries] = systemd.env.LD_LIBRARY_PATH.split(':');
  const env = { LD_LIBRARY_PATH: `${libraries}/systemd:${systemd.env.LD_LIBRARY_PATH}` };
  const run = start(systemd.bin('systemd-analyze'), args, { env });
  return { code: await run.exited, output: run.output() };
}

/** The system calls that the unit's filter lets through, by systemd's own definition of each group. */
async function allowedCalls() {
  const { output } = await analyze('syscall-filter');
  const paragraphs = output.split('\n\n').map((text) => text.replace(/#.*/g, '').trim().split(/\s+/));
  const groups = new Map(paragraphs.map(([name, ...calls]) => [name, calls]));
  const expand = (name) => (name.startsWith('@') ? groups.get(name).flatMap(expand) : [name]);
  const allowed = new Set();
  for (const line of settings('SystemCallFilter')) {
    for (const call of line.replace('~', '').split(' ').flatMap(expand))
      allowed[line[0] === '~' ? 'delete' : 'add'](call);
  }
  return allowed;
}

describeWith([systemd, strace, chrony], 'the systemd unit', () => {
  test('is valid, and has an exposure of at most 2.0 out of 10', async () => {
    expect(await analyze('verify', '--recursive-errors=no', unit)).toEqual({ code: 0, output: '' });
    expect(await analyze('security', '--offline=true', '--threshold=20', unit)).toMatchObject({ code: 0 });
  });

  test('lets through every system call and socket that the daemon uses, and none that sets the clock', async () => {
    const trace = join(scratchFolder(), 'trace');
    const chronyd = await startChronyd();
    const port = await listen(createServer((_, response) => response.end('{"leader": true}')));
    const config = {
      clock: { daemon: (await startChronyd({ servers: [chronyd] })).daemon, ntp_servers: [chronyd.ntp] },
      elections: [{ name: 'e', kind: 'http', members: [{ name: 'a', url: `http://localhost:${port}/` }] }],
    };
    const daemon = await startDaemon(config, {
      env: strace.env,
      wrapper: [strace.bin('strace'), '-f', '-s', '512', '-o', trace],
    });
    await expect.poll(() => daemon.value('skewwatch_is_leader')).toBe(1);
    await expect.poll(async () => (await daemon.metrics()).all('skewwatch_ntp_offset_seconds')).toHaveLength(2);
    daemon.reload({ ...config, elections: [{ ...config.elections[0], name: 'reloaded' }] });
    await expect.poll(() => daemon.value('skewwatch_is_leader', { election: 'reloaded' })).toBe(1);
    await daemon.stop('SIGTERM');

    const calls = readFileSync(trace, 'utf8');
    // The config is parsed in a child process, at the start and on a reload, and the filter binds that too.
    expect(calls.match(/execve\(.*systems\/apart\.js/g)).toHaveLength(2);
    const used = new Set(calls.match(/(?<=^\d+ +)\w+(?=\()/gm));
    const allowed = await allowedCalls();
    expect([...used].filter((call) => call.includes('adjtime'))).not.toEqual([]);
    expect([...used].filter((call) => !allowed.has(call))).toEqual([]);
    expect(settings('RestrictAddressFamilies')[0].split(' ')).toEqual(
      expect.arrayContaining(calls.match(/(?<=^\d+ +socket\()\w+/gm)),
    );
    expect(['clock_settime', 'settimeofday'].filter((call) => allowed.has(call))).toEqual([]);
    expect(settings('CapabilityBoundingSet')).toEqual(['']);
    // The unit and the containers leave only the journal's folder writable.
    const written = [...calls.matchAll(/^\d+ +(?:mkdir\w*\([^"]*"(.*?)"|open\w*\([^"]*"(.*?)".*O_(?:WRONLY|RDWR))/gm)];
    const paths = written.map(([, folder, file]) => folder ?? file);
    expect(paths).toContainEqual(expect.stringContaining(daemon.storage));
    expect(paths.filter((path) => !path.startsWith(daemon.storage) && path !== '/dev/null')).toEqual([]);
  });

  test('passes flags that the daemon takes', async () => {
    const flags = settings('ExecStart')[0].match(/--\S+/g);
    expect(await skewwatch([...flags, '--config.check'])).toMatchObject({ code: 0 });
  });
});
