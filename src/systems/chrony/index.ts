import { randomInt } from 'node:crypto';
import type { DaemonReport, Peer } from '../../model/time-source.js';
import type { Clock } from '../../time/clock.js';
import type { Endpoint } from '../ntp/address.js';
import { DAEMON_TIMEOUT, MOST_PEERS } from '../ntp/limits.js';
import { reply, withUdp } from '../ntp/udp.js';
import {
  buildRequest,
  COMMANDS,
  type Command,
  checkReply,
  parseSource,
  parseSourceCount,
  parseTracking,
} from './protocol.js';

/** Reads chronyd over UDP, where it takes monitoring requests only. Its Unix socket would grant full control. */
export function askChrony(endpoint: Endpoint, signal: AbortSignal, clock: Clock): Promise<DaemonReport> {
  return withUdp(endpoint, signal, async (socket) => {
    function ask(command: Command, index?: number): Promise<Buffer> {
      const sequence = randomInt(2 ** 32);
      socket.send(buildRequest(command, sequence, index));
      return reply(socket, DAEMON_TIMEOUT, (packet) => checkReply(packet, command, sequence));
    }
    const peers: Peer[] = [];
    const count = Math.min(parseSourceCount(await ask(COMMANDS.sourceCount)), MOST_PEERS);
    for (let index = 0; index < count; index++) peers.push(parseSource(await ask(COMMANDS.source, index)));
    // Last, so that the offset is as fresh as it can be.
    return { ...parseTracking(await ask(COMMANDS.tracking), clock.wall()), peers };
  });
}
