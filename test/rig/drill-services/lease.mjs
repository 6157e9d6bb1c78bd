// skewwatch/lease with its defaults, and a ttl of 3 s.
import { once } from 'node:events';
import { createServer } from 'node:http';
import pg from 'pg';
import { createLease } from 'skewwatch/lease';

const [port, store, name] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: `postgres://postgres@${store}/postgres` }).on('error', console.error);
const lease = await createLease({ pool, name, ttl: 3 });
createServer(lease.handler).listen(Number(port), '127.0.0.1');

for (;;) {
  const tenure = await lease.acquire();
  if (tenure.held()) await once(tenure.signal, 'abort');
}
