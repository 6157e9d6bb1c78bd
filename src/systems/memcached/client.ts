import { connect, isIP, type Socket } from 'node:net';
import { asProbeError } from '../../core/failure.ts';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { hostOf, readLogin, readTls, type Target } from '../access.ts';
import type { Connection } from '../election-kind.ts';
import { lookup } from '../resolver.ts';

const DEFAULT_PORT = 11211;

/** The line that ends a reply of the text protocol. A canary's value never looks like one. */
const LAST_LINE = /(?:^|\r\n)(END|STORED|DELETED|NOT_FOUND|NOT_STORED|(?:CLIENT_|SERVER_)?ERROR.*)\r\n$/;
const FIRST_LINE = /^(STAT|VALUE|END|STORED|DELETED|NOT_|CLIENT_ERROR|SERVER_ERROR|ERROR)/;

const notMemcached = () =>
  new ProbeError('malformed', 'the reply is not from memcached; check the port and the scheme');

function refusal(line: string): ProbeError {
  if (/^CLIENT_ERROR.*auth/.test(line)) {
    return new ProbeError('unauthorized', 'memcached refused the login; check username and password');
  }
  if (/memory/.test(line)) return new ProbeError('unavailable', 'memcached is out of memory; raise its limit');
  return new ProbeError('status', "memcached refused the command; give a server's own address, not a proxy's");
}

function exchange(socket: Socket, command: string): Promise<string> {
  return new Promise((resolve, reject) => {
    let reply = '';
    const end = (error?: unknown) => {
      socket.off('data', onData).off('close', onClose);
      if (error) reject(asProbeError(error));
      else resolve(reply);
    };
    const onClose = () => end(socket.errored ?? { code: 'ECONNRESET' });
    const onData = (chunk: Buffer) => {
      reply += chunk.toString('latin1');
      const last = LAST_LINE.exec(reply)?.[1];
      if (last) end(last.includes('ERROR') ? refusal(last) : undefined);
      else if (reply.includes('\n') && !FIRST_LINE.test(reply)) end(notMemcached());
      else if (reply.length > limits.replyBytes) end(new ProbeError('too_large', notMemcached().message));
    };
    if (socket.destroyed) return onClose();
    socket.on('data', onData).on('close', onClose).write(`${command}\r\n`);
  });
}

export const setCommand = (key: string, expiry: number, value: string) =>
  `set ${key} 0 ${expiry} ${Buffer.byteLength(value)}\r\n${value}`;

export function readStats(reply: string) {
  const stat = (name: string) => {
    const value = new RegExp(`^STAT ${name} (\\d+)\r$`, 'm').exec(reply)?.[1];
    if (value === undefined) throw notMemcached();
    return Number(value);
  };
  return { pid: stat('pid'), time: stat('time'), uptime: stat('uptime'), evictions: stat('evictions') };
}

/** One connection to one memcached, in the text protocol. */
export class MemcachedClient implements Connection {
  identity?: string;
  #socket?: Socket;
  #closings = 0;
  private readonly target: Target;

  constructor(target: Target) {
    this.target = target;
  }

  async ask(command: string): Promise<string> {
    const closings = this.#closings;
    try {
      return await exchange(this.#socket?.writable ? this.#socket : await this.#connect(), command);
    } catch (error) {
      if (closings === this.#closings) this.close();
      throw error;
    }
  }

  close(): void {
    this.#socket?.destroy();
    this.#socket = undefined;
    this.#closings++;
  }

  async #connect(): Promise<Socket> {
    const { target } = this;
    const { protocol, port } = new URL(target.url);
    const address = { host: hostOf(target.url), port: Number(port || DEFAULT_PORT), lookup };
    const { username, password } = readLogin(target);
    const closings = this.#closings;
    const tls = protocol === 'memcacheds:' || target.tls ? await import('node:tls') : undefined;
    if (closings !== this.#closings) throw new ProbeError('timeout', 'the connection was closed');
    const servername = isIP(address.host) ? undefined : address.host;
    const socket = tls ? tls.connect({ ...address, servername, ...readTls(target) }) : connect(address);
    // `exchange` finds the error on the socket once that has closed.
    this.#socket = socket.setNoDelay().on('error', () => {});
    if (password !== undefined) {
      // The login is a `set` of any key. A server that wants none would store it, password and all, so ask first.
      const wanted = await exchange(socket, 'stats').then(
        () => false,
        (error: ProbeError) => (error.reason === 'unauthorized' ? true : Promise.reject(error)),
      );
      if (wanted) await exchange(socket, setCommand('login', 0, `${username ?? ''} ${password}`));
    }
    const { pid, time, uptime } = readStats(await exchange(socket, 'stats'));
    this.identity = `${socket.remoteAddress} ${pid} ${time - uptime}`;
    return socket;
  }
}
