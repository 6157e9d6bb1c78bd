import { randomInt } from 'node:crypto';
import type { DaemonReport, Peer } from '../../model/time-source.js';
import type { Endpoint } from '../ntp/address.js';
import { DAEMON_TIMEOUT, MOST_PEERS } from '../ntp/limits.js';
import { reply, withUdp } from '../ntp/udp.js';
import { buildRequest, OPCODE, parseAssociations, parsePeer, parseSystem, reassembler } from './protocol.js';

/** Reads ntpd or ntpsec as ntpq does, with requests that need no key. */
export function askNtpd(endpoint: Endpoint, signal: AbortSignal): Promise<DaemonReport> {
  return withUdp(endpoint, signal, async (socket) => {
    function ask(opcode: number, association = 0): Promise<Buffer> {
      const sequence = randomInt(1, 2 ** 16);
      socket.send(buildRequest(opcode, sequence, association));
      return reply(socket, DAEMON_TIMEOUT, reassembler(opcode, sequence));
    }
    const peers: Peer[] = [];
    for (const { id, state } of parseAssociations(await ask(OPCODE.readStatus)).slice(0, MOST_PEERS)) {
      const peer = parsePeer(await ask(OPCODE.readVariables, id), state);
      if (peer) peers.push(peer);
    }
    return { ...parseSystem(await ask(OPCODE.readVariables)), peers };
  });
}
