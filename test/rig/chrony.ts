import { createSocket } from 'node:dgram';
import { join } from 'node:path';
import { debian } from './packages.ts';
import { freePort, scratchFile, scratchFolder, start } from './processes.ts';

export const chrony = debian('chrony');

const thisMachine = { root: process.getuid?.() === 0, start };

/** Starts a time daemon with no right to set the clock. Only root has that right to give up. */
export function startTimeDaemon(program, args, options, place = thisMachine) {
  if (!place.root) return place.start(program, args, options);
  return place.start('setpriv', ['--bounding-set=-sys_time', '--inh-caps=-sys_time', program, ...args], options);
}

async function freeUdpPort() {
  for (;;) {
    const port = await freePort();
    const socket = createSocket('udp4');
    const free = await new Promise((resolve) => {
      socket.once('error', () => resolve(false));
      socket.bind(port, '127.0.0.1', () => resolve(true));
    });
    socket.close();
    if (free) return port;
  }
}

/**
 * A chronyd on loopback that never touches the machine's clock. With no `servers` it serves its own clock, which
 * `clock` (a fakeClock) can move. With `servers` (other chronyds) it follows them, and waits for that if `synced`.
 * `ntp` goes in `clock.ntp_servers`, and `daemon` in `clock.daemon`.
 */
export async function startChronyd({
  clock,
  servers = [],
  lines = [],
  synced = true,
  host = '127.0.0.1',
  place = thisMachine,
  ...ports
} = {}) {
  const port = ports.port ?? (await freeUdpPort());
  const commandPort = ports.commandPort ?? (await freeUdpPort());
  const config = [
    `port ${port}`,
    `bindaddress ${host}`,
    'allow',
    `cmdport ${commandPort}`,
    `bindcmdaddress ${host}`,
    'bindcmdaddress /',
    `pidfile ${join(scratchFolder(), 'chronyd.pid')}`,
    ...servers.map((server) => `server ${server.host} port ${server.port} minpoll -2 maxpoll -2 iburst`),
    ...(servers.length === 0 && synced ? ['local stratum 3'] : []),
    ...lines,
  ];
  const ipv6 = host.includes(':');
  // Whoever starts it, it stays that user, and does not look for the one that an installed package has.
  const user = ['-U', '-u', 'root'];
  const args = ['-x', '-d', ipv6 ? '-6' : '-4', ...user, '-f', scratchFile('chrony.conf', `${config.join('\n')}\n`)];
  const server = startTimeDaemon(chrony.bin('chronyd'), args, { env: { ...chrony.env, ...clock?.env } }, place);

  /** The rows that `chronyc -c` prints. */
  async function chronyc(...words) {
    const flags = ['-c', '-n', '-h', host, '-p', `${commandPort}`];
    const run = place.start(chrony.bin('chronyc'), [...flags, ...words], { env: chrony.env });
    if ((await run.exited) !== 0) throw new Error(`chronyc: ${run.output()}`);
    return run
      .output()
      .trim()
      .split('\n')
      .map((line) => line.split(','));
  }

  await server.until(async () => (await chronyc('tracking'))[0].at(-1) === 'Normal' || !synced);
  const address = ipv6 ? `[${host}]` : host;
  return {
    ...server,
    host,
    port,
    commandPort,
    ntp: `${address}:${port}`,
    daemon: `chrony://${address}:${commandPort}`,
    chronyc,
  };
}
