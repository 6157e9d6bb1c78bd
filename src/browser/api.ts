import type { Ask } from '../report/sources/daemon-api.ts';

const TIMEOUT_MS = 30_000;

/** Behind a proxy the page's address may lack its last slash. And fetch refuses an address that carries a password. */
export const onDaemon = (path: string): string => `${location.origin}${location.pathname.replace(/\/?$/, '/')}${path}`;

/** Asks the daemon that served the page. `onProgress` is called for each piece of a reply. */
export const asker =
  (onProgress?: () => void): Ask =>
  async (path) => {
    const response = await fetch(onDaemon(path), { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const watcher = new TransformStream({
      transform(piece, output) {
        onProgress?.();
        output.enqueue(piece);
      },
    });
    return new Response(response.body?.pipeThrough(watcher)).json();
  };
