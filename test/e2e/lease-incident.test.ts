import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { startDaemon } from '../rig/daemon.ts';
import { fakeClock } from '../rig/faketime.ts';
import { startHub } from '../rig/hub.ts';
import { freePort, start } from '../rig/processes.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { exampleEntry, POSTGRES, startLeaseTable, startSqlCluster } from '../rig/sql.ts';
import { describeWith } from '../rig/suite.ts';
import { electionAlerts } from '../rig/watched.ts';

const holder = fileURLToPath(new URL('../rig/wall-clock-holder.mjs', import.meta.url));
const LEASE_SECONDS = 5;

describeWith([...POSTGRES.needs, prometheus], 'the lease incident', () => {
  test('clean handovers are silent, and a step of 2 s back gives two leaders over one correct row', async () => {
    const cluster = await startSqlCluster(POSTGRES);
    const db = cluster.primary;
    const store = await startLeaseTable(POSTGRES, cluster);
    await db.query(`INSERT INTO leases VALUES ('billing', NULL, now())`);

    /** The application and its agent share the host's clock. No agent sees the other host's node. */
    async function startHost(name) {
      const clock = fakeClock();
      const port = await freePort();
      const node = start(process.execPath, [holder, name, port, db.url, LEASE_SECONDS].map(String), clock);
      const url = `http://127.0.0.1:${port}/leader`;
      await node.until(() => fetch(url));
      const election = { ...exampleEntry('postgres-lease.yml'), members: [{ name, url }], store };
      const agent = await startDaemon({ host: name, elections: [election] }, clock);
      return { clock, agent, acquire: () => fetch(new URL('/acquire', url)) };
    }
    const [a, b] = await Promise.all([startHost('a'), startHost('b')]);
    const hub = await startHub([a.agent, b.agent]);
    const server = await startPrometheus({ targets: [a.agent, b.agent, hub] });
    await server.settle(2);

    await a.acquire();
    await b.acquire();
    expect(await electionAlerts(server)).toEqual([]);

    await a.acquire();
    a.clock.set(-2);
    await b.acquire();
    expect(await db.query('SELECT owner FROM leases')).toEqual([{ owner: 'b' }]);

    await expect.poll(() => electionAlerts(server)).toEqual(['MultipleLeaders', 'StaleLeader']);
    expect(await server.firing('StaleLeader')).toMatchObject([{ labels: { election: 'billing', member: 'a' } }]);
    const [page] = await server.firing('MultipleLeaders');
    expect(page.labels).toMatchObject({ election: 'billing', severity: 'critical' });
    expect(page.annotations.stale_member).toBe('a');
    expect(await a.agent.value('skewwatch_clock_last_step_seconds')).toBeCloseTo(-2, 1);
  });
});
