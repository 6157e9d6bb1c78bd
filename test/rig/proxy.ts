import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { listen } from './processes.ts';

/** Whether the process `pid` holds the far end of this loopback connection. */
function comesFrom(pid, client) {
  const hex = (port = 0) => port.toString(16).toUpperCase().padStart(4, '0');
  const table = readFileSync('/proc/net/tcp', 'utf8') + readFileSync('/proc/net/tcp6', 'utf8');
  const row = new RegExp(`:${hex(client.remotePort)} \\w+:${hex(client.localPort)}(?: +\\S+){6} +(\\d+)`).exec(table);
  if (!row || !existsSync(`/proc/${pid}`)) return false;
  return readdirSync(`/proc/${pid}/fd`).some((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`) === `socket:[${row[1]}]`;
    } catch {
      return false;
    }
  });
}

/** A loopback TCP proxy in front of the loopback port `backend`. It listens on `port`, or on a free one. */
export async function startProxy(backend, { port = 0 } = {}) {
  const sockets = new Set();
  let state = 'open';
  let connections = 0;
  let shunned;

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
    if (state === 'reset' || (shunned && comesFrom(shunned, client))) return client.resetAndDestroy();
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
    /** Cuts off one process, and goes on serving the others. */
    cutFrom(pid) {
      shunned = pid;
      for (const socket of sockets) if (socket.localPort === listening && comesFrom(pid, socket)) socket.destroy();
    },
    /** Connections from before have lost bytes, so they are reset. */
    heal() {
      if (state !== 'open') dropAll();
      state = 'open';
      shunned = undefined;
    },
    /** Resets every connection and sends new ones to another port, as a managed endpoint does when it moves. */
    switchTo(next) {
      backend = next;
      dropAll();
    },
  };
}

/** Cuts one member of a cluster off from its peers, both ways. Each has a `pid` and a `peerProxy`. Returns the cure. */
export function isolate(member, cluster) {
  for (const peer of cluster) {
    if (peer === member) peer.peerProxy.cut();
    else peer.peerProxy.cutFrom(member.pid);
  }
  return () => {
    for (const peer of cluster) peer.peerProxy.heal();
  };
}

/** The server, and the same server behind a proxy, as a second member. */
export async function withSecondAddress(server) {
  const { port } = await startProxy(Number(new URL(server.url).port));
  return [server, { name: 'alias', url: server.url.replace(/\d+$/, String(port)) }];
}
