// Reports an existing election to skewwatch. Here the election is a PostgreSQL advisory lock.
//   DATABASE_URL=postgres://... PORT=8080 node claim.mjs
import express from 'express';
import pg from 'pg';
import { createClaim } from 'skewwatch/claim';

const claim = await createClaim();
express().get('/leader', claim.handler).listen(process.env.PORT, '127.0.0.1');

const session = new pg.Client(process.env.DATABASE_URL);
await session.connect();
session.on('error', () => process.exit(1));

await session.query('SELECT pg_advisory_lock(42)');
claim.lead();
console.log('leading');

process.once('SIGTERM', async () => {
  // Belief ends first, then the lock goes.
  claim.follow();
  await session.end();
  process.exit(0);
});
