// Run several. One at a time does the billing, and skewwatch watches them all (lease.yml).
//   DATABASE_URL=postgres://... MEMBER=a PORT=8080 node lease.mjs
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createLease } from 'skewwatch/lease';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, connectionTimeoutMillis: 2000 });
pool.on('error', (error) => console.error(error.message));

const lease = await createLease({ pool, name: 'billing', holder: process.env.MEMBER });
createServer(lease.handler).listen(process.env.PORT, '127.0.0.1');

const stopping = new AbortController();
process.once('SIGTERM', () => stopping.abort());

async function bill(tenure) {
  console.log(`leading with token ${tenure.token}`);
  const signal = AbortSignal.any([tenure.signal, stopping.signal]);
  for (;;) {
    await tenure.transaction(async (client) => {
      await client.query('CREATE TABLE IF NOT EXISTS billing_runs (token bigint)');
      await client.query('INSERT INTO billing_runs VALUES ($1)', [tenure.token]);
    });
    await sleep(1000, undefined, { signal });
  }
}

while (!stopping.signal.aborted) {
  let tenure;
  try {
    tenure = await lease.acquire({ signal: stopping.signal });
    await bill(tenure);
  } catch (error) {
    if (stopping.signal.aborted) break;
    console.error((error.cause ?? error).message);
    await tenure?.release();
    await sleep(1000);
  }
}
await lease.close();
await pool.end();
process.exit(0);
