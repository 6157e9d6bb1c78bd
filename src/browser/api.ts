import type { Ask } from '../report/sources/daemon-api.ts';

const TIMEOUT_MS = 30_000;

/** Behind a proxy the page's address may lack its last slash. And fetch refuses an address that carries a password. */
export const onDaemon = (path: string): string => `${location.origin}${location.pathname.replace(/\/?$/, '/')}${path}`;

/** Asks the daemon that served the page. `onAnswer` is called as a reply begins, however long the rest takes. */
export const asker =
  (onAnswer?: () => void): Ask =>
  async (path) => {
    const response = await fetch(onDaemon(path), { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    onAnswer?.();
    return response.json();
  };
