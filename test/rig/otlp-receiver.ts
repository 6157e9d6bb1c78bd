import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listen } from './processes.ts';

const plain = (attributes = []) => Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue]));

function decode(body) {
  const [{ resource, scopeMetrics }] = JSON.parse(body).resourceMetrics;
  const points = scopeMetrics
    .flatMap((scope) => scope.metrics)
    .flatMap(({ name, gauge, sum }) =>
      (gauge ?? sum).dataPoints.map((point) => ({
        name,
        labels: plain(point.attributes),
        value: point.asDouble,
        time: Number(point.timeUnixNano) / 1e9,
        start: Number(point.startTimeUnixNano) / 1e9,
        sum: sum && { monotonic: sum.isMonotonic, temporality: sum.aggregationTemporality },
      })),
    );
  return { resource: plain(resource.attributes), points, point: (name) => points.find((point) => point.name === name) };
}

/** An OTLP/HTTP receiver on loopback. It keeps each push, decoded if it is JSON. Set `answer` to misbehave. */
export async function otlpReceiver(create = createServer) {
  const receiver = { pushes: [], answer: (response, _request) => response.end(), url: '' };
  const server = create(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const { url, headers } = request;
    receiver.pushes.push({ url, headers, body, ...(headers['content-type'] === 'application/json' && decode(body)) });
    receiver.answer(response, request);
  });
  receiver.url = `http://127.0.0.1:${await listen(server)}`;
  return receiver;
}
