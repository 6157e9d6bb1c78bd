import { randomInt } from 'node:crypto';
import type { DaemonReport } from '../../clock/model.ts';
import { type HostPort, parseEndpoint } from '../ntp/address.ts';
import { DAEMON_TIMEOUT } from '../ntp/limits.ts';
import { readPeers } from '../ntp/peers.ts';
import { reply, withUdp } from '../ntp/udp.ts';
import type { TimeDaemonKind } from '../time-daemon-kind.ts';
import { buildRequest, OPCODE, parseAssociations, parsePeer, parseSystem, reassembler } from './protocol.ts';

/** Reads ntpd or ntpsec as ntpq does, with requests that need no key. */
export function askNtpd(endpoint: HostPort, signal: AbortSignal): Promise<DaemonReport> {
  return withUdp(endpoint, signal, async (socket) => {
    function ask(opcode: number, association = 0): Promise<Buffer> {
      const sequence = randomInt(1, 2 ** 16);
      socket.send(buildRequest(opcode, sequence, association));
      return reply(socket, DAEMON_TIMEOUT, reassembler(opcode, sequence));
    }
    const associations = parseAssociations(await ask(OPCODE.readStatus));
    const peers = await readPeers(associations, async ({ id, state }) =>
      parsePeer(await ask(OPCODE.readVariables, id), state),
    );
    return { ...parseSystem(await ask(OPCODE.readVariables)), peers };
  });
}

export const ntpd: TimeDaemonKind = {
  usage: 'ntpd://<host>:<port>',
  connect(address = '127.0.0.1') {
    const endpoint = parseEndpoint(address, 123);
    return endpoint && ((_, signal) => askNtpd(endpoint, signal));
  },
  stepMessages: [
    { program: 'ntpd', pattern: /(?:clock_step|time set|time reset|time stepped by) ([-+]?\d+(?:\.\d+)?)/, unit: 1 },
    { program: 'ntpdate', pattern: /step time server \S{1,255} offset ([-+]?\d+(?:\.\d+)?) sec/, unit: 1 },
  ],
};
