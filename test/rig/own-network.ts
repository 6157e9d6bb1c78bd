import { busybox } from './namespace.ts';
import { scratchFile, start, stopAll } from './processes.ts';

/**
 * Calls a function of a file in this folder, in a process whose network has only loopback and whose name server is
 * 127.0.0.1. Returns its result. Whatever that process started ends with it.
 */
export async function inOwnNetwork(file, name, ...args) {
  const setUp = `"$0" ip link set lo up && "$0" mount --bind "$1" /etc/resolv.conf && shift && exec "$@"`;
  const resolvConf = scratchFile('resolv.conf', 'nameserver 127.0.0.1\nsearch empty.test good.test\n');
  const namespaces = ['--map-root-user', '--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const call = [process.execPath, import.meta.filename, JSON.stringify({ file, name, args })];
  const run = start('unshare', [...namespaces, 'sh', '-c', setUp, busybox.bin('busybox'), resolvConf, ...call]);
  await run.exited;
  const result = /^result: (.*)$/m.exec(run.output())?.[1];
  if (result === undefined) throw new Error(run.output().slice(-8000));
  return JSON.parse(result);
}

if (import.meta.main) {
  const { file, name, args } = JSON.parse(process.argv[2]);
  const result = await (await import(new URL(file, import.meta.url).href))[name](...args).finally(stopAll);
  process.stdout.write(`\nresult: ${JSON.stringify(result)}\n`, () => process.exit());
}
