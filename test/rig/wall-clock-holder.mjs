// A node with the lease incident's bug: it checks its database lease against its own wall clock.
// GET /acquire answers once it has taken the lease, which it never renews. GET /leader gives its belief.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

const [name, port, connectionString, seconds] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString });
const TAKE = `UPDATE leases SET owner = $1, expires_at = now() + $2 * interval '1 second'
  WHERE name = 'billing' AND expires_at <= now()`;
let deadline = 0;

async function acquire() {
  for (;;) {
    const asked = Date.now();
    if ((await pool.query(TAKE, [name, seconds])).rowCount === 1) return asked + seconds * 1000;
    await sleep(25);
  }
}

createServer(async (request, response) => {
  if (request.url === '/acquire') deadline = await acquire();
  response.end(JSON.stringify({ leader: Date.now() < deadline }));
}).listen(Number(port), '127.0.0.1');
