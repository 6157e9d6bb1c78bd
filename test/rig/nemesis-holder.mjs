// One contender of the nemesis run. It writes while it leads, and goes on trying after it should have stopped.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { wrapElection } from 'skewwatch/claim';
import { createGuard, createLease, StaleTokenError } from 'skewwatch/lease';

const { kind, name, ttl, port, databasePort } = JSON.parse(process.argv[2]);
const pause = () => sleep(ttl * 100);
const ignore = () => {};
const poolAt = (port) => new pg.Pool({ host: '127.0.0.1', port, user: 'postgres', max: 3 }).on('error', ignore);
// Only the way to the lease is ever cut, so a deposed holder can still reach the data.
const [pool, data] = [poolAt(Number(process.env.LEASE_PORT)), poolAt(databasePort)];
const insert = (path, token) => (client) => client.query('INSERT INTO writes VALUES ($1, $2)', [path, token]);

let release = ignore;
process.on('SIGUSR2', () => release());

async function safeLease() {
  const lease = await createLease({ pool, name: 'nemesis', holder: name, ttl, onError: ignore });
  const guard = await createGuard({ pool: data, resource: 'writes', timeout: ttl });
  createServer(lease.handler).listen(port, '127.0.0.1');

  async function writeValidated(tenure) {
    const slowly = (client) => insert('validated', tenure.token)(client).then(pause);
    while (tenure.held()) await tenure.transaction(slowly).catch(pause);
  }
  async function writeUntilRefused({ token }) {
    for (;;) {
      const failure = await guard.write(token, insert('guarded', token)).then(ignore, (error) => error);
      if (failure instanceof StaleTokenError) return console.log('refused');
      await pause();
    }
  }
  for (;;) {
    const tenure = await lease.acquire();
    release = tenure.release;
    void writeValidated(tenure);
    void writeUntilRefused(tenure);
    if (tenure.held()) await once(tenure.signal, 'abort');
    await sleep(ttl * 500);
  }
}

/** The lease of the incident: right in the database, but trusted by the holder's wall clock, and unfenced. */
async function wallClockLease() {
  let held = { until: 0 };
  const claim = await wrapElection(() => ({ leader: Date.now() < held.until, term: held.token }));
  createServer(claim.handler).listen(port, '127.0.0.1');
  release = () => process.exit();
  setInterval(() => claim.isLeader() && insert('unfenced', held.token)(data).catch(ignore), ttl * 100);
  const take = `
    UPDATE skewwatch_lease SET holder = $1, expires_at = clock_timestamp() + make_interval(secs => $2), token = DEFAULT
    WHERE expires_at <= clock_timestamp() RETURNING token::int`;
  const renew = `
    UPDATE skewwatch_lease SET expires_at = clock_timestamp() + make_interval(secs => $2)
    WHERE token = $1 AND expires_at > clock_timestamp() RETURNING token::int`;
  for (;;) {
    const until = Date.now() + ttl * 800;
    const asking = claim.isLeader() ? pool.query(renew, [held.token, ttl]) : pool.query(take, [name, ttl]);
    const answer = await asking.catch(ignore);
    if (answer) held = answer.rowCount === 1 ? { until, token: answer.rows[0].token } : { until: 0 };
    await sleep(ttl * 200);
  }
}

await (kind === 'safe' ? safeLease() : wallClockLease());
