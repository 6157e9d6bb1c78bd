import { createServer } from 'node:http';
import { debianTesting } from './packages.ts';
import { freePort, listen, start } from './processes.ts';

export const nodeExporter = debianTesting('prometheus-node-exporter');

/** A real node_exporter with the collectors that tell of the clock. */
export async function startNodeExporter(collectors = ['time', 'stat', 'uname', 'timex']) {
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['--collector.disable-defaults', ...collectors.map((name) => `--collector.${name}`)];
  const server = start(nodeExporter.bin('prometheus-node-exporter'), [`--web.listen-address=${address}`, ...flags], {
    env: nodeExporter.env,
  });
  const url = `http://${address}`;
  await server.until(async () => (await fetch(`${url}/metrics`)).ok);
  return { ...server, address, url };
}

/** Go ignores libfaketime, so this proxy moves the exporter's clock and boot time as a step of the kernel's clock does. */
export async function withSteppableClock({ url }) {
  let offset = 0;
  const server = createServer(async (request, response) => {
    // The exporter may be stopped in mid-scrape.
    const text = await fetch(url + request.url)
      .then((reply) => reply.text())
      .catch(() => undefined);
    if (text === undefined) return response.destroy();
    const moved = (_, name, value) => `${name} ${Number(value) + offset}`;
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    response.end(text.replace(/^(node_(?:boot_)?time_seconds) (.*)$/gm, moved));
  });
  const address = `127.0.0.1:${await listen(server)}`;
  const step = (seconds) => {
    offset += seconds;
  };
  return { address, url: `http://${address}`, step };
}
