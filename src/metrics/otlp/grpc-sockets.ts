import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import type { PushMetricExporter } from '@opentelemetry/sdk-metrics';

type Push = PushMetricExporter['export'];

/**
 * When a push fails, this closes the gRPC exporter's connections that have had `patienceMs` to work. The library gives
 * up on a receiver that never speaks, but leaves the socket open and offers no handle on it. So this notes each socket
 * that is opened on behalf of a push.
 */
export function closingSilentSockets(push: Push, patienceMs: number): Push {
  const pushing = new AsyncLocalStorage<boolean>();
  const openedAt = new Map<Socket, number>();
  subscribe('net.client.socket', (message) => {
    if (!pushing.getStore()) return;
    const { socket } = message as { socket: Socket };
    openedAt.set(socket, performance.now());
    socket.once('close', () => openedAt.delete(socket));
  });
  return (metrics, done) =>
    pushing.run(true, push, metrics, (result) => {
      if (result.error) for (const [socket, at] of openedAt) if (performance.now() - at > patienceMs) socket.destroy();
      done(result);
    });
}
