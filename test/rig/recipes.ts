import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

/** The election of docs/examples/recipes/<name>.yml, with its members moved to these loopback ports. */
export function recipe(name, ports) {
  const file = new URL(`../../docs/examples/recipes/${name}.yml`, import.meta.url);
  const [election] = parse(readFileSync(file, 'utf8')).elections;
  const moved = (url, port) => Object.assign(new URL(url), { hostname: '127.0.0.1', port }).href;
  return {
    ...election,
    members: election.members.map((member, i) => ({ ...member, url: moved(member.url, ports[i]) })),
  };
}
