import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { configSchema } from '../../src/config/schema.ts';
import { setUp } from '../../src/drill/setup.ts';
import { Stage, seenAs } from '../../src/drill/stage.ts';
import { LEASE_COLUMNS } from '../../src/lib/lease-sql.ts';
import { fakeClock, libfaketime, libfaketimePath } from './faketime.ts';
import { postgres, startPostgres } from './postgres.ts';
import { freePort, onStop, until } from './processes.ts';

export const nemesisNeeds = [postgres, libfaketime];

const HOLDER = fileURLToPath(new URL('nemesis-holder.mjs', import.meta.url));

/** Each puts the leader out of action. */
const FAULTS = {
  cut: ({ proxy }) => proxy.cut(),
  reset({ proxy }) {
    proxy.cut();
    proxy.reset();
  },
  pause: (member) => member.signal('SIGSTOP'),
  kill: (member) => member.kill(),
  release: (member) => member.signal('SIGUSR2'),
};

/** The drill's stage, with three holders on it. */
async function openStage(kind, ttl, db, onOutput) {
  const holders = await Promise.all(['a', 'b', 'c'].map(async (name) => ({ name, port: await freePort() })));
  const members = holders.map(({ name, port }) => ({ name, url: `http://127.0.0.1:${port}/` }));
  const commands = holders.map(({ name, port }) => ({
    name,
    command: [process.execPath, HOLDER, JSON.stringify({ kind, name, ttl, port, databasePort: db.port })],
    env: { LEASE_PORT: '{store_port}' },
  }));
  const config = configSchema.parse({
    host: 'nemesis',
    elections: [{ name: 'nemesis', kind: 'http', members }],
    drill: { lease: `${ttl}s`, store: `127.0.0.1:${db.port}`, members: commands },
  });
  const stage = await Stage.open(setUp(config), { folder: '.', libfaketime: libfaketimePath(), onOutput });
  onStop(() => stage.close());
  await stage.start();
  return stage;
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
 * Three processes compete for a lease, `safe` or `wall-clock`. Each round fells the leader, steps its wall clock (and
 * the database's, if `stepDatabase`), waits for a successor, and heals it. Unlike a drill's trials, the faults come at
 * random moments, the steps add up, and a deposed leader is left running.
 */
export async function runNemesis({ kind = 'safe', handovers, seed, ttl = 1, stepDatabase = false }) {
  const databaseClock = fakeClock();
  const db = await startPostgres({ clock: databaseClock, settings: { wal_level: 'logical' } });
  await db.query(`CREATE TABLE writes (path text, token bigint); CREATE TABLE skewwatch_lease (${LEASE_COLUMNS})`);
  await db.query(`INSERT INTO skewwatch_lease (name, expires_at) VALUES ('nemesis', now())`);
  await db.query(`SELECT pg_create_logical_replication_slot('audit', 'test_decoding')`);
  const output = [];
  const stage = await openStage(kind, ttl, db, (_, line) => output.push(line));
  const audit = auditor(db);

  const offsets = new Map();
  const step = (clock, by) => clock.set(offsets.set(clock, (offsets.get(clock) ?? 0) + by).get(clock));
  const crashes = [];
  /** A member that ended with a failure has crashed, which a restart must not hide. */
  async function revive() {
    for (const member of stage.members.filter(({ isRunning }) => !isRunning)) {
      if (/code [^0]/.test(member.ending)) crashes.push(output.slice(-30).join('\n'));
      await member.start();
    }
    await until(() => stage.members.every((member) => seenAs(stage.look(), member).claim));
  }
  const lease = async () =>
    (await db.query('SELECT holder, token::int FROM skewwatch_lease WHERE holder IS NOT NULL'))[0];
  const steps = (...sizes) => fc.constantFrom(...sizes.map((size) => size * ttl));
  const round = fc.record({
    holderStep: steps(-3600, -2, 0, 25),
    databaseStep: steps(-1.5, 0, 0.5, 40),
    wait: fc.nat(100),
  });
  const faults = Object.values(FAULTS);
  const terms = new Set();

  await revive();
  for (const [index, plan] of (await fc.sample(round, { seed, numRuns: handovers, unbiased: true })).entries()) {
    await sleep((3 + plan.wait / 25) * ttl * 100);
    const before = await until(lease);
    const leader = stage.members.find(({ name }) => name === before.holder);
    const fell = () => faults[index % faults.length](leader);
    await fell();
    step(leader.clock, plan.holderStep);
    if (stepDatabase) step(databaseClock, plan.databaseStep);
    // A holder that has yet to hear of its win has nothing to release, so the fault is repeated.
    await until(async () => (await lease())?.token > before.token || void (await fell()));
    // Time for a deposed leader to do harm, and to be seen.
    for await (const { election } of stage.looks(ttl / 2))
      for (const { claim } of election.members) if (claim?.leader) terms.add(claim.term);
    leader.proxy.heal();
    leader.signal('SIGCONT');
    await revive();
    await audit();
  }

  return {
    ...(await audit()),
    refusedWrites: output.filter((line) => line === 'refused').length,
    tenuresSeen: terms.size,
    provenOverlaps: stage.look().election.overlaps.length,
    crashes,
  };
}
