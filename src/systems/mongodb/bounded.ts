import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';

type DriverConnection = new (socket: Socket, options: unknown) => object;

function bound(socket: Socket): void {
  let request = { written: 0, received: 0 };
  socket.on('data', ({ length }) => {
    if (request.written !== socket.bytesWritten) request = { written: socket.bytesWritten, received: 0 };
    request.received += length;
    if (request.received > limits.replyBytes)
      socket.destroy(new ProbeError('too_large', `the reply is over ${limits.replyBytes} bytes; check the port`));
  });
}

/**
 * Client options that bound each reply. The driver buffers as much as a reply's first four bytes announce, up to 2 GiB,
 * and shows its sockets only to this undocumented option.
 */
export function boundedReplies(): object {
  const { Connection }: { Connection: DriverConnection } = createRequire(import.meta.url)(
    'mongodb/lib/cmap/connection.js',
  );
  return {
    connectionType: class extends Connection {
      constructor(socket: Socket, options: unknown) {
        super(socket, options);
        bound(socket);
      }
    },
  };
}
