import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { LEASE_COLUMNS } from '../../src/lib/lease-sql.ts';
import { startDaemon } from './daemon.ts';
import { fakeClock, libfaketime } from './faketime.ts';
import { postgres, startPostgres } from './postgres.ts';
import { freePort, start, until } from './processes.ts';
import { startProxy } from './proxy.ts';

export const nemesisNeeds = [postgres, libfaketime];

const HOLDER = fileURLToPath(new URL('nemesis-holder.mjs', import.meta.url));

/** Each puts the leader out of action. */
const FAULTS = {
  blackhole: (holder) => holder.proxy.cut('blackhole'),
  reset: (holder) => holder.proxy.cut('reset'),
  pause: (holder) => holder.process.signal('SIGSTOP'),
  kill: (holder) => holder.process.stop('SIGKILL'),
  release: (holder) => holder.process.signal('SIGUSR2'),
};

async function startHolder(name, kind, ttl, db) {
  const [clock, proxy, port] = [fakeClock(), await startProxy(db.port), await freePort()];
  const settings = JSON.stringify({ kind, name, ttl, port, leasePort: proxy.port, databasePort: db.port });
  const url = `http://127.0.0.1:${port}/`;
  const lives = [];
  const holder = {
    name,
    url,
    proxy,
    step: stepper(clock),
    refusals: () => lives.reduce((sum, life) => sum + (life.output().match(/^refused$/gm)?.length ?? 0), 0),
    async heal() {
      proxy.heal();
      if (holder.process?.running()) return holder.process.signal('SIGCONT');
      holder.process = start(process.execPath, [HOLDER, settings], { env: clock.env });
      lives.push(holder.process);
      await holder.process.until(async () => (await fetch(url)).json());
    },
    /** Any other end is a crash, which healing must not hide. */
    crashes: () => lives.filter((life) => life.child.exitCode).map((life) => life.output()),
  };
  await holder.heal();
  return holder;
}

function stepper(clock) {
  let offset = 0;
  return (by) => {
    offset += by;
    clock.set(offset);
  };
}

/** Judges the writes by the order of commits in PostgreSQL's own log, which no clock and no holder can bend. */
function auditor(db) {
  const tally = { acquisitions: 0, writes: 0, staleWrites: 0 };
  let leaseToken = 0;
  let guardedToken = 0;
  return async () => {
    for (const { data } of await db.query(`SELECT data FROM pg_logical_slot_get_changes('audit', NULL, NULL)`)) {
      const token = Number(/token\[bigint\]:(\d+)/.exec(data)?.[1]);
      if (data.startsWith('table public.skewwatch_lease:') && token !== leaseToken) {
        if (!(token > leaseToken)) throw new Error(`the token fell from ${leaseToken}: ${data}`);
        leaseToken = token;
        tally.acquisitions++;
      } else if (data.startsWith('table public.writes:')) {
        // A guard knows only the tokens that have written through it.
        const guarded = data.includes(`'guarded'`);
        if (token < (guarded ? guardedToken : leaseToken)) tally.staleWrites++;
        if (guarded) guardedToken = Math.max(guardedToken, token);
        tally.writes++;
      }
    }
    return tally;
  };
}

/**
 * Three processes compete for a lease, `safe` or `wall-clock`, under a real daemon's eye. Each round fells the leader,
 * steps its wall clock (and the database's, if `stepDatabase`), waits for a successor, and heals it.
 */
export async function runNemesis({ kind = 'safe', handovers, seed, ttl = 1, stepDatabase = false }) {
  const databaseClock = fakeClock();
  const db = await startPostgres({ clock: databaseClock, settings: { wal_level: 'logical' } });
  await db.query(`CREATE TABLE writes (path text, token bigint); CREATE TABLE skewwatch_lease (${LEASE_COLUMNS})`);
  await db.query(`INSERT INTO skewwatch_lease (name, expires_at) VALUES ('nemesis', now())`);
  await db.query(`SELECT pg_create_logical_replication_slot('audit', 'test_decoding')`);
  const holders = await Promise.all(['a', 'b', 'c'].map((name) => startHolder(name, kind, ttl, db)));
  const members = holders.map(({ name, url }) => ({ name, url }));
  const daemon = await startDaemon({ elections: [{ name: 'nemesis', kind: 'http', interval: '100ms', members }] });

  const audit = auditor(db);
  const stepDatabaseClock = stepper(databaseClock);
  const lease = async () =>
    (await db.query('SELECT holder, token::int FROM skewwatch_lease WHERE holder IS NOT NULL'))[0];
  const steps = (...sizes) => fc.constantFrom(...sizes.map((size) => size * ttl));
  const round = fc.record({
    holderStep: steps(-3600, -2, 0, 25),
    databaseStep: steps(-1.5, 0, 0.5, 40),
    wait: fc.nat(100),
  });
  const faults = Object.values(FAULTS);

  for (const [index, plan] of fc.sample(round, { seed, numRuns: handovers, unbiased: true }).entries()) {
    await sleep((3 + plan.wait / 25) * ttl * 100);
    const before = await until(lease);
    const leader = holders.find((holder) => holder.name === before.holder);
    const fell = () => faults[index % faults.length](leader);
    await fell();
    leader.step(plan.holderStep);
    if (stepDatabase) stepDatabaseClock(plan.databaseStep);
    // A holder that has yet to noteAnswer of its win has nothing to release, so the fault is repeated.
    await until(async () => (await lease())?.token > before.token || void (await fell()));
    // Time for a deposed leader to do harm, and to be seen.
    await sleep(ttl * 500);
    await leader.heal();
    await audit();
  }

  const metrics = await daemon.metrics();
  const total = (name, labels = {}) => metrics.all(name, labels).reduce((sum, { value }) => sum + value, 0);
  return {
    ...(await audit()),
    refusedWrites: holders.reduce((sum, holder) => sum + holder.refusals(), 0),
    tenuresSeen: total('skewwatch_tenures_total'),
    provenOverlaps: total('skewwatch_overlaps_total', { certainty: 'proven' }),
    crashes: holders.flatMap((holder) => holder.crashes()),
  };
}
