import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { refuse } from './request-limits.ts';

const REFUSAL =
  "On loopback with no login, skewwatch answers only to an IP address, localhost, this host's own names and the name in --web.external-url. This keeps other web sites from reading it through DNS rebinding. Behind a proxy, set --web.external-url to the address that people use.";

/** DNS is never asked for a name in the hosts file, so no web site can point one of those at this host. */
function namesInHostsFile(): string[] {
  try {
    return readFileSync('/etc/hosts', 'utf8').replace(/#.*/g, '').match(/\S+/g) ?? [];
  } catch {
    return [];
  }
}

/** Refuses a request whose Host header could be a foreign site's name that now resolves to loopback. */
export function onlyOwnNames(app: RequestListener, externalUrl?: URL): RequestListener {
  const plain = (name = '') => name.toLowerCase().replace(/^\[|\]$|\.$/g, '');
  const names = new Set(
    ['localhost', hostname(), hostname().split('.')[0], externalUrl?.hostname, ...namesInHostsFile()].map(plain),
  );
  return (request, response) => {
    // A browser always sends the header. An HTTP/1.0 health check may not.
    const name = plain((request.headers.host ?? 'localhost').replace(/:\d*$/, ''));
    if (names.has(name) || isIP(name) || name.endsWith('.localhost')) app(request, response);
    else refuse(response, 403, REFUSAL);
  };
}
