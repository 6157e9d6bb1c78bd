import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

/**
 * The one election or store of docs/examples/<name>.yml, with `servers` as its members. `files` holds the real path
 * for each of its keys that ends in `_file`.
 */
export function example(name, servers, files = {}) {
  const text = readFileSync(new URL(`../../docs/examples/${name}.yml`, import.meta.url), 'utf8');
  const config = parse(text, (key, value) => (String(key).endsWith('_file') ? files[String(key)] : value));
  const [entry] = config.elections ?? config.ttl;
  return { ...entry, members: servers.map((server) => ({ name: server.name, url: server.url })) };
}
