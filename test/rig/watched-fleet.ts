import { createServer } from 'node:http';
import { chrony, startChronyd } from './chrony.ts';
import { startDaemon } from './daemon.ts';
import { fakeClock, libfaketime } from './faketime.ts';
import { startHub } from './hub.ts';
import { postgres, startPostgres } from './postgres.ts';
import { listen, until } from './processes.ts';
import { prometheus, startPrometheus } from './prometheus.ts';
import { redis, startRedis } from './redis.ts';

export const fleetPrograms = [prometheus, chrony, libfaketime, redis, postgres];

async function startMember(name, leader) {
  const member = { reply: { leader, term: 7 }, asked: 0 };
  const server = createServer((_, response) => {
    member.asked++;
    response.end(JSON.stringify({ ...member.reply, time_seconds: Date.now() / 1000 }));
  });
  return Object.assign(member, { config: { name, url: `http://127.0.0.1:${await listen(server)}/` } });
}

/** `next` takes the lead, and `stale` resigns only once both have been asked a few more times. */
async function overlap(stale, next) {
  next.reply = { leader: true, term: 8 };
  const [staleAsked, nextAsked] = [stale.asked, next.asked];
  await until(() => stale.asked > staleAsked + 6 && next.asked > nextAsked + 6);
  stale.reply = { leader: false, term: 7 };
}

/**
 * A healthy little fleet under a real Prometheus. Agents on `host-a` and `host-b` each see one member of `billing`.
 * The `observer` sees all of `scheduler`, of the Redis election `cache`, and of the store `tokens`.
 * `host-c` only has a clock, and its target a `host` label of its own. A hub in another cluster follows them.
 */
export async function startWatchedFleet() {
  const [ntp, database, primary] = await Promise.all([startChronyd(), startPostgres(), startRedis()]);
  const [ahead, behind] = await Promise.all([0, 0].map(() => startRedis({ replicaOf: primary, clock: fakeClock() })));
  const follower = await startChronyd({ servers: [ntp] });
  const replicas = Object.entries({ primary, ahead, behind }).map(([name, { url }]) => ({
    name,
    url,
    host: `redis-${name}`,
  }));
  await database.query("CREATE TABLE lease AS SELECT 'a' AS holder, 7 AS term");
  const [a, b, x, y, z] = await Promise.all([...'abxyz'].map((name) => startMember(name, 'ax'.includes(name))));

  const clock = { ntp_servers: [ntp.ntp] };
  const election = (name, members) => ({
    name,
    kind: 'http',
    interval: '100ms',
    max_gap: '10s',
    labels: { owner: 'payments' },
    members: members.map((member) => member.config),
  });
  const store = { kind: 'postgres', url: database.url, query: 'SELECT holder, term FROM lease' };
  const steppable = fakeClock();
  const daemons = await Promise.all([
    startDaemon({ host: 'host-a', clock, elections: [{ ...election('billing', [a]), store }] }, { env: steppable.env }),
    startDaemon({ host: 'host-b', clock, elections: [election('billing', [b])] }),
    startDaemon({ host: 'host-c', clock }),
    startDaemon({
      host: 'observer',
      clock: { ...clock, daemon: follower.daemon },
      elections: [election('scheduler', [x, y, z]), { name: 'cache', kind: 'redis', members: replicas }],
      ttl: [
        {
          name: 'tokens',
          kind: 'redis',
          interval: '1s',
          contract: { max_early: '0s', max_late: '1s' },
          canary: { ttl: '4s', interval: '2s' },
          members: replicas,
        },
      ],
    }),
  ]);
  const hub = await startHub(daemons, { labels: { cluster: 'eu' }, interval: '500ms' });
  const server = await startPrometheus({
    targets: [
      ...daemons.map(({ address }, index) => ({
        address,
        labels: { cluster: 'eu', team: 'sre', ...(index === 2 && { host: 'host-c' }) },
      })),
      { address: hub.address, labels: { cluster: 'ops' } },
    ],
  });
  const reported = (expression, count) => server.until(async () => (await server.query(expression)).length === count);
  await reported('skewwatch_clock_offset_seconds', 4);
  await reported(
    'skewwatch_ttl_verdict{verdict="met"} == 1 and ignoring (verdict) skewwatch_ttl_canaries_total > 0',
    3,
  );
  await reported('skewwatch_election_judged_members{election="billing"} == 2', 1);
  await server.settle();

  return {
    prometheus: server,
    /** Both reference incidents, and the loss of one daemon and one member. Resolves to a Unix time after them. */
    async suffer() {
      ahead.clock.set(2);
      behind.clock.set(-4);
      steppable.set(0.5);
      await reported('skewwatch_clock_last_step_seconds > 0', 1);
      steppable.set(-1.5);
      await reported('skewwatch_clock_last_step_seconds < 0', 1);
      await database.query("UPDATE lease SET holder = 'b', term = 8");
      await Promise.all([overlap(a, b), overlap(x, y)]);
      z.reply = {};
      await daemons[2].stop();
      // A replica that is behind serves a record late only while its primary is too busy to delete it.
      await primary.command('EVAL', "for i = 1, 50000 do redis.call('SET', i, 1, 'EX', 3600) end", 0);
      await reported('ALERTS{alertname=~"MultipleLeaders|TTLExpires.*", alertstate="firing"}', 4);
      await reported('abs(skewwatch_clock_offset_seconds) > 1', 1);
      await server.settle(5);
      // A stall can leave one canary vague, so the moment to look at is one when none is.
      const clear = `skewwatch_ttl_observed_uncertainty_seconds < 0.3
        and (abs(skewwatch_ttl_observed_skew_seconds - skewwatch_ttl_predicted_skew_seconds) < 1)
        and skewwatch_ttl_predicted_uncertainty_seconds < 0.1
        and ignoring (verdict) skewwatch_ttl_verdict{verdict="unknown"} == 0
        and on () skewwatch_remote_clock_offset_seconds > 3.8`;
      return server.until(async () => {
        const time = Math.floor(Date.now() / 1000) - 1;
        return (await server.api('query', { query: clear, time })).result.length === 3 && time;
      });
    },
  };
}
