import { pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { constants, createGzip } from 'node:zlib';
import type { Response } from 'express';

/** So many items of a list take a few milliseconds to write. */
const ITEMS_A_TURN = 200;

const isLong = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > ITEMS_A_TURN;

type ToJson = (item: never) => string;

const jsonOf = (value: unknown, toJson: ToJson) =>
  Array.isArray(value) ? `[${value.map((item) => toJson(item as never)).join(',')}]` : JSON.stringify(value);

async function* pieces(fields: [string, unknown][], toJson: ToJson): AsyncGenerator<string> {
  for (const [index, [key, value]] of fields.entries()) {
    yield `${index === 0 ? '{' : ','}"${key}":${isLong(value) ? '[' : jsonOf(value, toJson)}`;
    if (!isLong(value)) continue;
    for (let first = 0; first < value.length; first += ITEMS_A_TURN) {
      await nextTurn();
      yield (first === 0 ? '' : ',') + jsonOf(value.slice(first, first + ITEMS_A_TURN), toJson).slice(1, -1);
    }
    yield ']';
  }
  yield '}';
}

/**
 * Sends an object whose lists may run to megabytes, as a large hub's do. Those are written a piece at a time, so that
 * probes run in between, and compressed, so that a phone does not wait. `toJson` writes one item of a list.
 */
export async function sendJson(response: Response, reply: object, toJson: ToJson = JSON.stringify): Promise<void> {
  const fields = Object.entries(reply).filter(([, value]) => value !== undefined);
  response.type('json').vary('accept-encoding');
  if (!fields.some(([, value]) => isLong(value)))
    return void response.send(`{${fields.map(([key, value]) => `"${key}":${jsonOf(value, toJson)}`).join(',')}}`);
  const body = pieces(fields, toJson);
  const sent = response.req.acceptsEncodings('gzip')
    ? pipeline(body, createGzip({ level: constants.Z_BEST_SPEED }), response.set('content-encoding', 'gzip'))
    : pipeline(body, response);
  // It fails when the client leaves, and then there is nobody to tell.
  await sent.catch(() => {});
}
