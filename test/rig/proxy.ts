import { connect, createServer } from 'node:net';
import { listen } from './processes.js';

/** A loopback TCP proxy in front of the loopback port `backend`. It listens on `port`, or on a free one. */
export async function startProxy(backend, { port = 0 } = {}) {
  const sockets = new Set();
  let state = 'open';
  let connections = 0;

  function track(socket) {
    sockets.add(socket);
    socket.on('error', () => socket.destroy()).once('close', () => sockets.delete(socket));
    return socket;
  }
  function dropAll() {
    for (const socket of sockets) {
      if (socket.connecting || socket.writableEnded) socket.destroy();
      else socket.resetAndDestroy();
    }
    sockets.clear();
  }
  function forward(from, to) {
    from.pipe(to);
    from.once('close', () => state !== 'blackhole' && to.destroySoon());
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    connections++;
    track(client);
    if (state === 'reset') return client.resetAndDestroy();
    if (state === 'blackhole') return client.resume();
    const upstream = track(connect({ host: '127.0.0.1', port: backend, noDelay: true, allowHalfOpen: true }));
    forward(client, upstream);
    forward(upstream, client);
  });
  const listening = await listen(server, port);

  return {
    port: listening,
    address: `127.0.0.1:${listening}`,
    /** How many connections it has accepted. */
    connections: () => connections,
    /** `reset` ends every connection, old and new. `blackhole` keeps them open and passes nothing on. */
    cut(how = 'reset') {
      state = how;
      if (how === 'reset') dropAll();
      else for (const socket of sockets) socket.unpipe().resume();
    },
    /** Connections from before have lost bytes, so they are reset. */
    heal() {
      if (state !== 'open') dropAll();
      state = 'open';
    },
    /** Resets every connection and sends new ones to another port, as a managed endpoint does when it moves. */
    switchTo(next) {
      backend = next;
      dropAll();
    },
  };
}
