import { debian } from './packages.ts';
import { start } from './processes.ts';

export const busybox = debian('busybox-static');

/**
 * A host of its own: a network with only loopback, and an empty /run and /var/lib. Its root may use port 123, but
 * is root of a user namespace only, which gives no right over the clock.
 */
export async function startNamespace() {
  const setUp = `"$0" ip link set lo up && "$0" mount -t tmpfs none /run && "$0" mount -t tmpfs none /var/lib && echo ready && cat`;
  const holder = start('unshare', ['--map-root-user', '--net', '--mount', 'sh', '-c', setUp, busybox.bin('busybox')]);
  await holder.until(() => holder.output().includes('ready'));
  const enter = [`--target=${holder.pid}`, '--user', '--net', '--mount', '--preserve-credentials'];
  const place = {
    root: true,
    start: (program, args, options = {}) => start('nsenter', [...enter, program, ...args], options),
    async run(program, args, options = {}) {
      const run = place.start(program, args, options);
      if ((await run.exited) !== 0) throw new Error(`${program} failed:\n${run.output()}`);
      return run.output();
    },
    get: (url) => place.run(busybox.bin('busybox'), ['wget', '-Y', 'off', '-qO-', url]),
  };
  return place;
}
