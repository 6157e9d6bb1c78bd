import { expect, test } from 'vitest';
import { command, configText } from '../rig/daemon.ts';
import { busybox, startNamespace } from '../rig/namespace.ts';
import { scratchFile, scratchFolder, until } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const SILENT_RESOLVER = `require('dgram').createSocket('udp4', () => console.log('asked'))
  .bind(53, '127.0.0.1', () => console.log('ready'))`;

/** A lookup there lasts five minutes, which is longer than a test may. */
async function withSilentResolver() {
  const place = await startNamespace();
  const resolvConf = scratchFile('resolv.conf', 'nameserver 127.0.0.1\noptions timeout:30 attempts:5\n'.repeat(2));
  await place.run(busybox.bin('busybox'), ['mount', '--bind', resolvConf, '/etc/resolv.conf']);
  const resolver = place.start(process.execPath, ['-e', SILENT_RESOLVER]);
  await resolver.until(() => resolver.output().includes('ready'));
  const config = scratchFile('skewwatch.yml', configText({ clock: { ntp_servers: ['ntp.test'] } }));
  return {
    run: (...args) => place.start(process.execPath, [command, ...args, `--config.file=${config}`]),
    asked: () => until(() => resolver.output().includes('asked')),
  };
}

describeWith([busybox], 'a name lookup that hangs', () => {
  test('does not hold up the exit on SIGTERM', async () => {
    const { run, asked } = await withSilentResolver();
    const daemon = run('serve', `--storage.path=${scratchFolder()}`);
    await Promise.all([asked(), daemon.until(() => daemon.output().includes('listening on'))]);
    daemon.signal('SIGTERM');
    expect(await daemon.exited).toBe(0);
  });

  test('does not hold up the end of a check', async () => {
    const { run, asked } = await withSilentResolver();
    const check = run('check', '--timeout=2s');
    await asked();
    expect(await check.exited).toBe(2);
    expect(check.output()).toContain('ntp.test');
  });
});
