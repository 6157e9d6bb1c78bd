const FOREVER = Number.POSITIVE_INFINITY;

/** Late enough for every daemon to have been scraped, and between two scrapes of each. */
export const T = 302;

/** `a` leads until T plus the overlap, and `b` from T on. */
const handover = (overlap) => ({ a: [[0, T + overlap]], b: [[T, FOREVER]] });
const split = { a: [[0, FOREVER]], b: [[T, FOREVER]] };
const replicas = [{ replica: '0' }, { replica: '1' }];

const lostProbes = Array.from({ length: 50 }, (_, minute) => [minute * 60 + 20, minute * 60 + 20.6]);

/** Leaders in turn, each for `length`, from `from` on. The last one stays. */
function rotation(members, from, length, count, truth = {}) {
  for (let turn = 0; turn < count; turn++) {
    const member = members[turn % members.length];
    truth[member] = [
      ...(truth[member] ?? []),
      [from + turn * length, turn === count - 1 ? FOREVER : from + (turn + 1) * length],
    ];
  }
  return truth;
}

/** Each has the true overlap, and `seenBy`, when its evidence reaches Prometheus if that is later than the next scrape. */
export const mustPage = {
  'the lease incident': { truth: handover(1), overlap: 1 },
  'an overlap inside a partition': {
    truth: handover(1),
    agents: { a: { partitions: [[200, 1500]] }, b: { partitions: [[250, 400]] } },
    overlap: 1,
    seenBy: 1500,
  },
  'an overlap followed by four handovers before the next scrape': {
    truth: rotation(['a', 'b'], T + 2.5, 0.75, 4, { a: [[0, T + 1]], b: [[T, T + 2.5]] }),
    agents: { a: {}, b: { partitions: [[T, T + 10]] } },
    overlap: 1,
    seenBy: T + 10,
  },
  'an overlap followed by four handovers among five members': {
    truth: rotation(['c', 'd', 'e', 'a'], T + 2.5, 0.75, 4, { a: [[0, T + 1]], b: [[T, T + 2.5]] }),
    agents: { a: { partitions: [[T, T + 40]] }, b: {}, c: {}, d: {}, e: {} },
    overlap: 1,
    seenBy: T + 40,
  },
  'a lasting split': { truth: split, overlap: FOREVER },
  'a lasting split with replica labels': {
    truth: split,
    agents: { a: { copies: replicas }, b: { copies: replicas } },
    overlap: FOREVER,
  },
  'a lasting split over OTLP alone': {
    truth: split,
    agents: { a: { otlp: true }, b: { otlp: true } },
    overlap: FOREVER,
    seenBy: T + 90 + 60,
  },
  'a short overlap that one daemon proves, over OTLP': {
    truth: handover(1),
    agents: { central: { members: ['a', 'b'], otlp: true } },
    overlap: 1,
    seenBy: T + 60,
  },
  'an overlap between targets that have a host label of their own': {
    truth: handover(1),
    agents: { a: { labels: { host: 'x' } }, b: { labels: { host: 'y' } } },
    overlap: 1,
  },
  'a short overlap soon after a reboot, whose refused scrapes were quick': {
    truth: handover(1),
    agents: { a: {}, b: { reboots: [[140, 200]], scrapeTakes: 0.012 } },
    overlap: 1,
  },
  'a lasting split over OTLP, with a probe lost each minute': {
    truth: split,
    agents: { a: { otlp: true, silent: { a: lostProbes } }, b: { otlp: true, silent: { b: lostProbes } } },
    overlap: FOREVER,
    seenBy: T + 90 + 60,
  },
  'a third claimant': { truth: { ...split, c: [[T + 1, FOREVER]] }, overlap: FOREVER },
  'an overlap just before the daemon restarts': {
    truth: handover(1),
    agents: { a: { restarts: [[T + 2, T + 5]] }, b: {} },
    overlap: 1,
  },
  'an overlap just before a central daemon restarts': {
    truth: handover(1),
    agents: { central: { members: ['a', 'b'], restarts: [[T + 2, T + 5]] } },
    overlap: 1,
  },
  'an overlap just after a restart': {
    truth: handover(1),
    agents: { a: { restarts: [[T - 4, T - 1]] }, b: {} },
    overlap: 1,
  },
  'a split just after a reboot': {
    truth: split,
    agents: { a: {}, b: { reboots: [[T - 60, T - 1]] } },
    overlap: FOREVER,
    seenBy: T + 15,
  },
  "a split just after a backward step on Prometheus's host": {
    truth: split,
    prometheusStep: [T - 5, -40],
    overlap: FOREVER,
    seenBy: T + 45,
  },
  "a short overlap soon after a backward step on Prometheus's host": {
    truth: handover(1),
    prometheusStep: [T - 45, -5],
    overlap: 1,
  },
  "a split just after a forward step on Prometheus's host": {
    truth: split,
    prometheusStep: [T - 5, 40],
    overlap: FOREVER,
    seenBy: T + 55,
  },
  'a frozen leader that wakes still believing': {
    truth: { a: [[0, T + 20.2]], b: [[T, FOREVER]] },
    agents: { a: { silent: { a: [[T - 10, T + 20]] } }, b: {} },
    overlap: 20.2,
    seenBy: T + 20,
  },
  'a frozen VM that wakes still believing': {
    truth: { a: [[0, T + 50]], b: [[T, FOREVER]] },
    agents: { a: { freezes: [[T - 10, T + 20]] }, b: {} },
    overlap: 50,
    seenBy: T + 45,
  },
  'an overlap before one slow scrape': {
    truth: handover(1),
    agents: { a: { slowScrapes: [[T + 15, 3, 0.001]] }, b: { slowScrapes: [[T + 5, 0.001, 3]] } },
    overlap: 1,
    seenBy: T + 15,
  },
  'an overlap during one slow scrape': {
    truth: handover(1),
    agents: { a: { slowScrapes: [[T, 4, 2]] }, b: { slowScrapes: [[T - 5, 0.001, 9]] } },
    overlap: 1,
  },
  'an overlap of 20 ms between members that report their edges': {
    truth: handover(0.02),
    agents: { a: { edges: true }, b: { edges: true } },
    overlap: 0.02,
  },
  'an edge that is reported only after the next scrape': {
    truth: { a: [[0, 299.98]], b: [[299.9, FOREVER]] },
    agents: { a: { edges: true }, b: { edges: true } },
    overlap: 0.08,
  },
  'two leaders in one term of a fenced system': {
    truth: { a: [[0, T + 1, 7]], b: [[T, FOREVER, 7]] },
    agents: { a: { fenced: true }, b: { fenced: true } },
    overlap: 1,
  },
  'two terms where nothing fences': { truth: { a: [[0, T + 1, 7]], b: [[T, FOREVER, 8]] }, overlap: 1 },
  'a fenced leader that never resigns': {
    truth: { a: [[0, FOREVER, 7]], b: [[T, FOREVER, 8]] },
    agents: { a: { fenced: true, resignsWithin: 60 }, b: { fenced: true, resignsWithin: 60 } },
    overlap: FOREVER,
    seenBy: T + 90,
  },
};

export const mustStaySilent = {
  'a handover with a zero gap': { truth: handover(0) },
  'a zero gap between members that report their edges': {
    truth: handover(0),
    agents: { a: { edges: true }, b: { edges: true } },
  },
  'a zero gap over OTLP, after which the old agent dies': {
    truth: handover(0),
    agents: { a: { otlp: true, restarts: [[T - 1, FOREVER]] }, b: { otlp: true } },
  },
  'clean flapping, in step with the scrapes': { truth: rotation(['a', 'b'], 1, 7.5, 120) },
  'a reused tenure slot': {
    truth: rotation(['a', 'b'], 0, 1.1, 500),
    agents: { a: { partitions: [[100, 190]] }, b: {} },
  },
  "A to B to A inside a stall of A's agent": {
    truth: {
      a: [
        [0, T],
        [T + 4, FOREVER],
      ],
      b: [[T, T + 4]],
    },
    agents: { a: { stalls: [[T - 1, T + 5]] }, b: {} },
  },
  'two daemons watching one member': { truth: handover(0), agents: { a: {}, twin: { members: ['a'] }, b: {} } },
  'two addresses of one server, seen by two daemons': {
    truth: { a: [[0, FOREVER]], vip: [[0, FOREVER]] },
    agents: { a: { identity: 'one' }, vip: { identity: 'one' } },
  },
  "two Prometheus replicas' copies": {
    truth: handover(0),
    agents: { a: { copies: replicas }, b: { copies: replicas } },
  },
  'one election name in two clusters': {
    truth: split,
    agents: { a: { labels: { cluster: 'eu' } }, b: { labels: { cluster: 'us' } } },
  },
  "the old leader's VM frozen for 30 s just after": {
    truth: handover(0),
    agents: { a: { freezes: [[T + 0.5, T + 30.5]] }, b: {} },
  },
  "the new leader's VM frozen for 30 s just before": {
    truth: handover(0),
    agents: { a: {}, b: { freezes: [[T - 31, T - 1]] } },
  },
  'a freeze and a scrape between an edge and its report': {
    truth: { a: [[0, 284.8]], b: [[284.8, FOREVER]] },
    agents: { a: { edges: true, freezes: [[284.9, 314.99]] }, b: { edges: true } },
  },
  'a slow 8% slew under the old leader': {
    truth: handover(0),
    agents: { a: { slews: [[T - 60, T + 120, -0.08]] }, b: {} },
  },
  'a fast 8% slew under the new leader': {
    truth: handover(0),
    agents: { a: {}, b: { slews: [[T - 60, T + 120, 0.08]] } },
  },
  '20 ppm of drift, opposite ways': {
    truth: handover(0),
    agents: { a: { edges: true, slews: [[0, FOREVER, -20e-6]] }, b: { edges: true, slews: [[0, FOREVER, 20e-6]] } },
  },
  ...Object.fromEntries(
    [-3600, -40, -10, 40].flatMap((size) =>
      [-8, 2].map((when) => [
        `a step of ${size} s on Prometheus's host, ${when} s from a handover`,
        { truth: rotation(['b', 'c', 'a'], T - 12, 6, 5, { a: [[0, T - 12]] }), prometheusStep: [T + when, size] },
      ]),
    ),
  ),
  'a stalled daemon': { truth: handover(0), agents: { a: { stalls: [[T - 5, T + 100]] }, b: {} } },
  'a restart': { truth: handover(0), agents: { a: { restarts: [[T - 2, T + 5]] }, b: { restarts: [[T + 1, T + 3]] } } },
  'a restart after a slot has been freed and used again': {
    truth: {
      a: [
        [0, 100],
        [3660, 3690],
        [3720, FOREVER],
      ],
      b: [
        [100, 3660],
        [3690, 3720],
      ],
    },
    agents: { a: { restarts: [[3752, 3755]] }, b: {} },
  },
  'a restart with only the start of the journal': {
    truth: rotation(['a', 'b'], 0, 20, 16),
    agents: { a: { restarts: [[332, 335]], journalKeeps: 8 }, b: {} },
  },
  "A to B to A inside a long stall of A's agent, over OTLP": {
    truth: {
      a: [
        [0, T],
        [T + 200, FOREVER],
      ],
      b: [[T, T + 200]],
    },
    agents: { a: { otlp: true, stalls: [[T - 1, T + 201]] }, b: { otlp: true, restarts: [[T + 190, FOREVER]] } },
  },
  'a reboot': { truth: handover(0), agents: { a: { reboots: [[T, T + 90]] }, b: { reboots: [[T - 100, T - 10]] } } },
  'an older term that lingers for 20 s in a fenced system': {
    truth: { a: [[0, T + 20, 7]], b: [[T, FOREVER, 8]] },
    agents: { a: { fenced: true, resignsWithin: 60 }, b: { fenced: true, resignsWithin: 60 } },
  },
  'a fenced leader that wakes after five minutes': {
    truth: { a: [[0, T + 305, 7]], b: [[T, FOREVER, 8]] },
    agents: { central: { members: ['a', 'b'], fenced: true, resignsWithin: 60, silent: { a: [[T - 5, T + 300]] } } },
  },
};
