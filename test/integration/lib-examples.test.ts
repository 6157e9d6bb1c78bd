import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { followDaemonClock } from '../../src/lib/expiry.ts';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { configText, skewwatch, startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { postgres, startPostgres } from '../rig/postgres.ts';
import { freePort, scratchFile, start } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const example = (name) => fileURLToPath(new URL(`../../docs/examples/${name}`, import.meta.url));

describeWith([postgres, chrony, libfaketime], "the libraries' examples", () => {
  let db;
  beforeAll(async () => {
    db = await startPostgres();
  });

  async function startMember(file, name) {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}/leader`;
    const member = start(process.execPath, [example(file)], {
      env: { DATABASE_URL: db.url, MEMBER: name, PORT: port },
    });
    const claim = async () => (await fetch(url)).json();
    await member.until(claim);
    return { ...member, name, url, claim, leads: () => member.until(async () => (await claim()).leader) };
  }

  /** Starts a, lets it lead, and starts b. */
  async function startPair(file) {
    const a = await startMember(file, 'a');
    await a.leads();
    const b = await startMember(file, 'b');
    expect(await b.claim()).toMatchObject({ leader: false, tenures: [] });
    return [a, b];
  }

  test('claim.mjs reports an advisory lock and its handover', async () => {
    const [a, b] = await startPair('claim.mjs');
    expect(await a.stop('SIGTERM')).toBe(0);
    await b.leads();
    await b.stop();
  });

  test('lease.mjs does its work and hands over, and lease.yml watches it through the table', async () => {
    const [a, b] = await startPair('lease.mjs');
    await db.query(`CREATE ROLE skewwatch LOGIN PASSWORD 'secret'; GRANT SELECT ON skewwatch_lease TO skewwatch`);
    const config = parse(readFileSync(example('lease.yml'), 'utf8'));
    const [billing] = config.elections;
    billing.members = [a, b].map(({ name, url }) => ({ name, url }));
    billing.store.url = `postgres://skewwatch@127.0.0.1:${db.port}/postgres`;
    billing.store.password_file = scratchFile('password', 'secret');
    const { code, stdout } = await skewwatch([
      'check',
      `--config.file=${scratchFile('lease.yml', configText(config))}`,
    ]);
    expect(stdout).toMatch(/the store names a, term 1, .* left\n.*\n +a +leader +1 +yes/);
    expect(code).toBe(0);

    expect(await a.stop('SIGTERM')).toBe(0);
    await expect
      .poll(() => db.query('SELECT DISTINCT token::int FROM billing_runs ORDER BY 1'))
      .toEqual([{ token: 1 }, { token: 2 }]);
    await b.stop();
  });

  test("expiry.mjs decides by a real daemon's bound, and asks the authority once the daemon is gone", async () => {
    const daemon = await startDaemon({ clock: { ntp_servers: [(await startChronyd({ clock: fakeClock(40) })).ntp] } });
    await daemon.until(() => daemon.value('skewwatch_clock_error_bound_seconds'));
    const url = `${daemon.url}/metrics`;
    const clock = await followDaemonClock({ url, maxAge: 120 });
    const [before, { now, errorBound }, after] = [Date.now(), clock.read(), Date.now() + 1];
    clock.close();
    expect(now + errorBound).toBeGreaterThan(before / 1000 + 40);
    expect(now - errorBound).toBeLessThan(after / 1000 + 40);

    async function run() {
      const replica = start(process.execPath, [example('expiry.mjs'), url]);
      expect(await replica.exited).toBe(0);
      return replica.output();
    }
    expect((await run()).trim().split('\n')).toEqual([
      'live: serve yes, purge no',
      'expired: serve no, purge yes',
      'revoked: serve no, purge yes',
      'cut off: serve ask-authority, purge ask-authority',
    ]);
    await daemon.stop();
    expect(await run()).toContain('live: serve ask-authority');
  });
});
