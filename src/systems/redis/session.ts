import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, TLSSocket } from 'node:tls';
import { asProbeError } from '../../core/failure.ts';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { hostOf, readTls, type Target } from '../access.ts';
import { lookup } from '../resolver.ts';
import { malformed, refusal } from './replies.ts';

/** One socket. When it fails, so does every command on it, now and later. */
export interface RedisSession {
  send(...words: string[]): Promise<unknown>;
}

function dial(target: Target): Socket {
  const { protocol, port } = new URL(target.url);
  const host = hostOf(target.url);
  const address = { host, port: Number(port || 6379), lookup };
  // Settings for TLS never leave a connection in the clear, whatever the scheme.
  if (protocol === 'redis:' && !target.tls) return connect(address);
  return connectTls({ ...address, servername: isIP(host) ? undefined : host, ...readTls(target) });
}

/**
 * This is the one place that reaches into @redis/client, for its codec. Its public client hides the socket, so a reply of
 * any size would be buffered whole. The version is pinned, and test/unit/internals.test.ts fails if the codec moves.
 * Aborting `life` ends the socket, and the socket's end aborts `life`.
 */
export async function openSession(target: Target, life: AbortController): Promise<RedisSession> {
  const { Decoder } = await import('@redis/client/dist/lib/RESP/decoder.js');
  const { default: encoder } = await import('@redis/client/dist/lib/RESP/encoder.js');
  const { signal } = life;
  signal.throwIfAborted();
  const waiting: { words: string[]; resolve(reply: unknown): void; reject(error: unknown): void }[] = [];
  let received = 0;

  const decoder = new Decoder({
    onReply: (reply) => waiting.shift()?.resolve(reply),
    onErrorReply({ message }) {
      const command = waiting.shift();
      command?.reject(refusal(message, command.words));
    },
    onPush: () => life.abort(malformed()),
    getTypeMapping: () => ({}),
  });
  function decode(chunk: Buffer) {
    received += chunk.length;
    if (received > limits.replyBytes)
      return life.abort(new ProbeError('too_large', `the reply is over ${limits.replyBytes} bytes; check the port`));
    try {
      decoder.write(chunk);
    } catch {
      life.abort(malformed());
    }
  }

  const socket = dial(target)
    .setNoDelay()
    .on('data', decode)
    .on('error', (error) => life.abort(asProbeError(error)))
    .on('close', () => life.abort(asProbeError({ code: 'ECONNRESET' })));
  signal.addEventListener('abort', () => {
    socket.destroy();
    for (const { reject } of waiting.splice(0)) reject(signal.reason);
  });
  // Nothing, and so no password, is written until the server's certificate has been checked.
  await once(socket, socket instanceof TLSSocket ? 'secureConnect' : 'connect', { signal }).catch(() =>
    signal.throwIfAborted(),
  );

  return {
    send: (...words) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        received = 0;
        waiting.push({ words, resolve, reject });
        socket.write(encoder.default(words).join(''));
      }),
  };
}
