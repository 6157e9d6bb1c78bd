import { randomInt } from 'node:crypto';
import type { DaemonReport } from '../../clock/model.ts';
import type { Clock } from '../../core/time.ts';
import { type HostPort, parseEndpoint } from '../ntp/address.ts';
import { DAEMON_TIMEOUT, MOST_PEERS } from '../ntp/limits.ts';
import { readPeers } from '../ntp/peers.ts';
import { reply, withUdp } from '../ntp/udp.ts';
import type { TimeDaemonKind } from '../time-daemon-kind.ts';
import {
  buildRequest,
  COMMANDS,
  type Command,
  checkReply,
  parseSource,
  parseSourceCount,
  parseTracking,
} from './protocol.ts';

/** Reads chronyd over UDP, where it takes monitoring requests only. Its Unix socket would grant full control. */
export function askChrony(endpoint: HostPort, signal: AbortSignal, clock: Clock): Promise<DaemonReport> {
  return withUdp(endpoint, signal, async (socket) => {
    function ask(command: Command, index?: number): Promise<Buffer> {
      const sequence = randomInt(2 ** 32);
      socket.send(buildRequest(command, sequence, index));
      return reply(socket, DAEMON_TIMEOUT, (packet) => checkReply(packet, command, sequence));
    }
    const count = Math.min(parseSourceCount(await ask(COMMANDS.sourceCount)), MOST_PEERS);
    const peers = await readPeers([...Array(count).keys()], async (index) =>
      parseSource(await ask(COMMANDS.source, index)),
    );
    // Last, so that the offset is as fresh as it can be.
    return { ...parseTracking(await ask(COMMANDS.tracking), clock.wall()), peers };
  });
}

export const chrony: TimeDaemonKind = {
  usage: 'chrony://<host>:<port>',
  connect(address = '127.0.0.1') {
    const endpoint = parseEndpoint(address, 323);
    return endpoint && ((clock, signal) => askChrony(endpoint, signal, clock));
  },
  // Its "System clock wrong by" is left out: that may end in a slew.
  stepMessages: [{ program: 'chronyd', pattern: /System clock was stepped by ([-+]?\d+(?:\.\d+)?) seconds/, unit: 1 }],
};
