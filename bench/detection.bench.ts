import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { startDaemon } from '../test/rig/daemon.ts';
import { scratchFile } from '../test/rig/processes.ts';
import { prometheus, shippedRules, startPrometheus } from '../test/rig/prometheus.ts';
import { median } from './measure.ts';
import { FOREVER, monotonic, startMembers } from './members.ts';

export const needs = [prometheus];
export const long = true;

const ROWS = [
  { name: 'polled at the default interval', floor: 0.6 },
  { name: 'polled every 20 ms', floor: 0.06, interval: '20ms' },
  { name: 'reporting their own edges', floor: 0.02, edges: true },
];
const SCRAPE = 15;
const ROUNDS = Number(process.env.ROUNDS ?? 10);
/** Long enough for each handover to be scraped and evaluated before the next. */
const ROUND = 3 * SCRAPE;
/** Of each sort, for each row. They are shared among pairs of agents, so that the scrapes fall in many phases. */
const ELECTIONS = 20;
const AGENT_PAIRS = 2;
const WARM_UP = 90;

const counting = 'count by (election) (skewwatch_is_leader == 1) > 1';
const gaugeRules = {
  groups: [
    {
      name: 'gauges',
      rules: [
        { alert: 'Count', expr: counting },
        { alert: 'CountFor30s', expr: counting, for: '30s' },
      ],
    },
  ],
};

/** Every other overlap is exactly the floor, and every other gap is zero: those are the hard ones. */
function planElection(row, name, clean, begin) {
  const handovers = Array.from({ length: ROUNDS }, (_, round) => {
    const spread = round % 2 === 0 ? 0 : Math.random();
    return {
      at: begin + round * ROUND + Math.random() * SCRAPE,
      overlap: clean ? -spread : row.floor * (2 / row.floor) ** spread,
    };
  });
  const tenures = { a: [[0, FOREVER]], b: [] };
  handovers.forEach(({ at, overlap }, round) => {
    const [from, to] = round % 2 === 0 ? ['a', 'b'] : ['b', 'a'];
    tenures[from].at(-1)[1] = at + overlap;
    tenures[to].push([at, FOREVER]);
  });
  return { row, name, clean, handovers, tenures };
}

export async function run() {
  const begin = monotonic() + WARM_UP;
  const toUnix = Date.now() / 1000 - monotonic();
  const elections = ROWS.flatMap((row, r) =>
    Array.from({ length: 2 * ELECTIONS }, (_, i) => ({
      ...planElection(row, `r${r}e${i}`, i >= ELECTIONS, begin),
      pair: i % AGENT_PAIRS,
    })),
  );
  const origin = await startMembers(
    Object.fromEntries(
      elections.flatMap(({ name, tenures, row }) =>
        ['a', 'b'].map((m) => [`/${name}/${m}`, { tenures: tenures[m], edges: row.edges }]),
      ),
    ),
  );
  const agents = [];
  for (const row of ROWS) {
    for (let agent = 0; agent < 2 * AGENT_PAIRS; agent++) {
      const member = 'ab'[agent % 2];
      const own = elections.filter((election) => election.row === row && election.pair === agent >> 1);
      const configs = own.map(({ name }) => ({
        name,
        kind: 'http',
        interval: row.interval,
        members: [{ name: member, url: `${origin}/${name}/${member}` }],
      }));
      agents.push(await startDaemon({ elections: configs }));
    }
  }
  const server = await startPrometheus({
    targets: agents,
    interval: `${SCRAPE}s`,
    rules: [shippedRules, scratchFile('gauges.yml', stringify(gaugeRules))],
  });
  if (monotonic() > begin - SCRAPE) throw new Error('the machine is too busy: the agents were not scraped in time');
  await sleep((begin + ROUNDS * ROUND + 2 * SCRAPE - monotonic()) * 1000);

  const history = async (selector) => {
    const { result } = await server.api('query', { query: `${selector}[1d]` });
    return (name) => result.filter((series) => series.metric.election === name).flatMap((series) => series.values);
  };
  const proofs = await history('skewwatch:proven_overlap_end_timestamp_seconds');
  const paged = await history('ALERTS{alertname="MultipleLeaders",alertstate="firing"}');
  const lengths = await history('skewwatch:proven_overlap_seconds');
  const proofsOf = (name, at) => proofs(name).filter(([, end]) => Math.abs(end - at) < 5);
  const handoversOf = (row, clean) =>
    elections
      .filter((election) => election.row === row && election.clean === clean)
      .flatMap(({ name, handovers }) => handovers.map(({ at, overlap }) => ({ name, at: at + toUnix, overlap })));
  /** By how much the proofs fall short of the true overlaps, in milliseconds. */
  const shortfall = (row) => {
    const each = handoversOf(row, false).map(({ name, at, overlap }) => {
      const evaluations = proofsOf(name, at).map(([time]) => time);
      const own = lengths(name).filter(([time]) => evaluations.includes(time));
      return Math.round(1000 * (overlap - Math.max(0, ...own.map(([, length]) => length))));
    });
    return { 'short by, median ms': median(each), 'at worst': Math.max(...each) };
  };
  const firedAfter = (samples) => (name, at) => samples(name).some(([time]) => time >= at && time < at + 2 * SCRAPE);
  const detectors = {
    // The page is held for 15 minutes, so each handover is credited by a proof that ends at that handover.
    skewwatch: (name, at) => paged(name).length > 0 && proofsOf(name, at).length > 0,
    'count > 1': firedAfter(await history('ALERTS{alertname="Count",alertstate="firing"}')),
    'count > 1 for 30s': firedAfter(await history('ALERTS{alertname="CountFor30s",alertstate="firing"}')),
  };
  return ROWS.flatMap((row) =>
    Object.entries(detectors).map(([rule, detected]) => {
      const score = (clean) => {
        const results = handoversOf(row, clean).map(({ name, at }) => detected(name, at));
        return `${results.filter(Boolean).length} of ${results.length}`;
      };
      return {
        members: row.name,
        overlaps: `${row.floor * 1000} ms to 2 s`,
        rule,
        caught: score(false),
        'false pages': score(true),
        ...(rule === 'skewwatch' && shortfall(row)),
      };
    }),
  );
}
