import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { hostOf, readTls, type Target } from '../access.ts';
import { serverAddress } from '../discovery/address.ts';
import type { Connection } from '../election-kind.ts';
import { lookup } from '../resolver.ts';

const CLIENT_PORT = 2181;

export interface WordReply {
  text: string;
  /** Stands for the IP address and port that answered. */
  peer: string;
}

/** Sends ZooKeeper's four-letter commands. The server closes the connection after each. */
export class ZooKeeperClient implements Connection {
  #socket?: Socket;
  readonly #target: Target;

  constructor(target: Target) {
    this.#target = target;
  }

  async send(word: 'srvr' | 'conf'): Promise<WordReply> {
    const socket = this.#connect();
    this.#socket = socket;
    socket.write(word);
    const chunks: Buffer[] = [];
    let peer = '';
    for await (const chunk of socket) {
      if (socket.bytesRead > limits.replyBytes)
        throw new ProbeError('too_large', `the reply is over ${limits.replyBytes} bytes; check the port`);
      peer ||= `${serverAddress(socket.remoteAddress ?? '')} ${socket.remotePort}`;
      chunks.push(chunk);
    }
    return { text: Buffer.concat(chunks).toString(), peer };
  }

  close(): void {
    this.#socket?.destroy();
  }

  #connect(): Socket {
    const { protocol, port } = new URL(this.#target.url);
    const address = { host: hostOf(this.#target.url), port: Number(port || CLIENT_PORT), lookup };
    if (protocol === 'tcp:' && !this.#target.tls) return connect(address);
    return connectTls({
      ...address,
      servername: isIP(address.host) ? undefined : address.host,
      ...readTls(this.#target),
    });
  }
}
