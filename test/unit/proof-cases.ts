const FOREVER = Number.POSITIVE_INFINITY;

/** When the lead changes hands. */
export const T = 302;

/** `a` leads until T plus the overlap, and `b` from T on. */
const handover = (overlap) => ({ a: [[0, T + overlap]], b: [[T, FOREVER]] });
const split = { a: [[0, FOREVER]], b: [[T, FOREVER]] };

const twoHubs = { hub: {}, second: { ahead: 7 } };

/** The first exchange from `at` on takes this long, there and back. */
const slowOnce = (at, there, back) => (t) => (t >= at && t < at + 2.002 ? [there, back] : [0.0005, 0.0005]);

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

/** Each has the true overlap, and `seenBy`, when its evidence can reach the hub if that is not at once. */
export const mustPage = {
  'the lease incident': { truth: handover(1), overlap: 1 },
  'an overlap inside a partition': {
    truth: handover(1),
    agents: { a: { partitions: [[200, 1500]] }, b: { partitions: [[250, 400]] } },
    overlap: 1,
    seenBy: 1500,
  },
  'an overlap followed by four handovers before the next exchange': {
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
  'a lasting split under two hubs': { truth: split, hubs: twoHubs, overlap: FOREVER },
  'a short overlap that one daemon proves': {
    truth: handover(1),
    agents: { central: { members: ['a', 'b'] } },
    overlap: 1,
    seenBy: T + 60,
  },
  'a short overlap soon after a reboot': {
    truth: handover(1),
    agents: { a: {}, b: { reboots: [[140, 200]], exchangeTakes: () => [0.006, 0.006] } },
    overlap: 1,
  },
  'a lasting split, with a probe lost each minute': {
    truth: split,
    agents: { a: { silent: { a: lostProbes } }, b: { silent: { b: lostProbes } } },
    overlap: FOREVER,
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
  "a split just after a backward step on the hub's host": {
    truth: split,
    hubs: { hub: { steps: [[T - 5, -40]] } },
    overlap: FOREVER,
  },
  "a short overlap soon after a forward step on the hub's host": {
    truth: handover(1),
    hubs: { hub: { steps: [[T - 5, 40]] } },
    overlap: 1,
  },
  "a short overlap during an 8% slew on the hub's host": {
    truth: handover(1),
    hubs: { hub: { slews: [[T - 60, T + 60, -0.08]] } },
    overlap: 1,
    clockOff: 0.08,
  },
  'an overlap followed by 100 handovers': {
    truth: rotation(['a', 'b'], T + 2.5, 0.75, 100, { a: [[0, T + 1]], b: [[T, T + 2.5]] }),
    agents: { a: { partitions: [[T - 1, T + 100]] }, b: {} },
    overlap: 1,
    seenBy: T + 100,
  },
  'an overlap of 10 s in the middle of a partition of three hours': {
    truth: { a: [[0, 5510]], b: [[5500, FOREVER]] },
    agents: { a: { interval: 1, partitions: [[100, 10_900]] }, b: { interval: 1, partitions: [[100, 10_900]] } },
    overlap: 10,
    seenBy: 10_900,
  },
  'an overlap on an agent whose disk is full': {
    truth: handover(1),
    agents: { a: { fullDisk: [[100, FOREVER]] }, b: { fullDisk: [[0, FOREVER]] } },
    overlap: 1,
  },
  'an overlap on an agent whose journal was wiped earlier': {
    truth: handover(1),
    agents: { a: { restarts: [[200, 205]], wipes: [202] }, b: {} },
    overlap: 1,
  },
  'an overlap while the hub was down': {
    truth: handover(1),
    hubs: { hub: { restarts: [[T - 60, T + 60]] } },
    overlap: 1,
    seenBy: T + 60,
  },
  'an overlap while the hub was down and an agent restarted': {
    truth: handover(1),
    agents: { a: { restarts: [[T + 10, T + 20]] }, b: {} },
    hubs: { hub: { restarts: [[T - 60, T + 60]] } },
    overlap: 1,
    seenBy: T + 60,
  },
  'an overlap after which the hub restarts': {
    truth: handover(1),
    hubs: { hub: { restarts: [[T + 10, T + 15]] } },
    overlap: 1,
  },
  'a split that began before the hub did': {
    truth: split,
    hubs: { hub: { from: T + 20 } },
    overlap: FOREVER,
    seenBy: T + 22,
  },
  'a split that goes on through a reboot of the hub': {
    truth: split,
    hubs: { hub: { reboots: [[T + 5, T + 15]] } },
    overlap: FOREVER,
  },
  'an overlap under two hubs': { truth: handover(1), hubs: twoHubs, overlap: 1 },
  'an overlap that an observer and the agents both see, under two hubs': {
    truth: handover(1),
    agents: { a: {}, b: {}, central: { members: ['a', 'b'] } },
    hubs: twoHubs,
    overlap: 1,
  },
  'an overlap of 15 s across a restart of the observer': {
    truth: handover(15),
    agents: { central: { members: ['a', 'b'], restarts: [[T + 3, T + 6]] } },
    overlap: 15,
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
  'a frozen VM that wakes still believing, cut off from the hub': {
    truth: { a: [[0, T + 50]], b: [[T, FOREVER]] },
    agents: { a: { freezes: [[T - 10, T + 20]], partitions: [[T - 12, T + 70]] }, b: {} },
    overlap: 50,
    seenBy: T + 70,
  },
  'the same, when the new leader is frozen too': {
    truth: { a: [[0, T + 50]], b: [[T, FOREVER]] },
    agents: {
      a: { freezes: [[T - 10, T + 20]], partitions: [[T - 12, T + 70]] },
      b: { freezes: [[T + 55, T + 65]] },
    },
    overlap: 50,
    seenBy: T + 70,
  },
  'the same, when the new leader is switched off before the partition ends': {
    truth: { a: [[0, T + 50]], b: [[T, T + 60]] },
    agents: { a: { freezes: [[T - 10, T + 20]], partitions: [[T - 12, T + 70]] }, b: { reboots: [[T + 61, FOREVER]] } },
    overlap: 50,
    seenBy: T + 70,
  },
  'the same, when the hub is frozen for a moment after the overlap': {
    truth: { a: [[0, T + 50]], b: [[T, FOREVER]] },
    agents: { a: { freezes: [[T - 10, T + 20]], partitions: [[T - 12, T + 70]] }, b: {} },
    hubs: { hub: { freezes: [[T + 60, T + 60.3]] } },
    overlap: 50,
    seenBy: T + 70,
  },
  'an overlap in a long partition, in which the hub is frozen for a moment': {
    truth: handover(10),
    agents: { a: { partitions: [[T - 100, T + 100]] }, b: {} },
    hubs: { hub: { freezes: [[T - 50, T - 45]] } },
    overlap: 10,
    seenBy: T + 100,
  },
  'an overlap during which the hub is frozen': {
    truth: handover(30),
    hubs: { hub: { freezes: [[T + 10, T + 20]] } },
    overlap: 30,
  },
  'an overlap before one slow exchange': {
    truth: handover(1),
    agents: { a: { exchangeTakes: slowOnce(T + 1, 3, 0.001) }, b: { exchangeTakes: slowOnce(T, 0.001, 3) } },
    overlap: 1,
    seenBy: T + 15,
  },
  'an overlap during one slow exchange': {
    truth: handover(1),
    agents: { a: { exchangeTakes: slowOnce(T, 4, 2) }, b: { exchangeTakes: slowOnce(T - 5, 0.001, 9) } },
    overlap: 1,
  },
  'an overlap of 20 ms between members that report their edges': {
    truth: handover(0.02),
    agents: { a: { edges: true }, b: { edges: true } },
    overlap: 0.02,
  },
  'an edge that is reported late': {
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
  'a zero gap, after which the old agent dies': {
    truth: handover(0),
    agents: { a: { restarts: [[T - 1, FOREVER]] }, b: {} },
  },
  'clean flapping, every 7.5 s': { truth: rotation(['a', 'b'], 1, 7.5, 120) },
  'fast flapping through a partition': {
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
  'a clean handover under two hubs': { truth: handover(0), hubs: twoHubs },
  'one election name in two clusters': {
    truth: split,
    agents: { a: { cluster: { cluster: 'eu' } }, b: { cluster: { cluster: 'us' } } },
  },
  "the old leader's VM frozen for 30 s just after": {
    truth: handover(0),
    agents: { a: { freezes: [[T + 0.5, T + 30.5]] }, b: {} },
  },
  "the new leader's VM frozen for 30 s just before": {
    truth: handover(0),
    agents: { a: {}, b: { freezes: [[T - 31, T - 1]] } },
  },
  'a freeze between an edge and its report': {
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
        `a step of ${size} s on the hub's host, ${when} s from a handover`,
        {
          truth: rotation(['b', 'c', 'a'], T - 12, 6, 5, { a: [[0, T - 12]] }),
          hubs: { hub: { steps: [[T + when, size]] } },
        },
      ]),
    ),
  ),
  'hosts with different wrong clocks': {
    truth: handover(0),
    agents: { a: { ahead: 2 }, b: { ahead: -40 } },
    hubs: { hub: { ahead: 9 } },
  },
  'a clean handover while the hub was down': { truth: handover(0), hubs: { hub: { restarts: [[T - 60, T + 60]] } } },
  ...Object.fromEntries(
    Object.entries({
      step: { steps: [[T - 20, -30]] },
      slew: { slews: [[T - 31, T + 31, -0.08]] },
      freeze: { freezes: [[T - 30, T + 30]] },
      'shorter freeze': { freezes: [[T - 29, T + 29]] },
      reboot: { reboots: [[T - 31, T + 31]] },
    }).flatMap(([fault, hub]) => [
      [`a ${fault} on the hub's host`, { truth: handover(0), hubs: { hub } }],
      [
        `a ${fault} on the hub's host, with both members frozen in turn meanwhile`,
        {
          truth: handover(0),
          agents: { a: { freezes: [[T + 0.3, T + 30]] }, b: { freezes: [[T - 30, T - 0.3]] } },
          hubs: { hub },
        },
      ],
    ]),
  ),
  ...Object.fromEntries(
    Object.entries({ 'a shorter': 6, 'an equal': 10, 'a longer': 14 }).flatMap(([size, length]) => [
      [
        `${size} freeze of the hub, which hides that of the old leader`,
        {
          truth: handover(0),
          agents: { a: { edges: true, freezes: [[T + 0.1, T + 10.1]] }, b: { edges: true } },
          hubs: { hub: { freezes: [[T + 0.2 - length, T + 0.2]] } },
        },
      ],
      [
        `${size} freeze of the hub, which hides that of the new leader`,
        {
          truth: handover(0),
          agents: { a: { edges: true }, b: { edges: true, freezes: [[T - 10.1, T - 0.1]] } },
          hubs: { hub: { freezes: [[T - 0.05, T - 0.05 + length]] } },
        },
      ],
    ]),
  ),
  "a freeze of the hub between longer ones of both members' VMs": {
    truth: handover(0),
    agents: { a: { edges: true, freezes: [[T + 0.1, T + 30]] }, b: { edges: true, freezes: [[T - 30, T - 0.1]] } },
    hubs: { hub: { freezes: [[T - 8, T + 8]] } },
  },
  'a stalled daemon': { truth: handover(0), agents: { a: { stalls: [[T - 5, T + 100]] }, b: {} } },
  'a restart': { truth: handover(0), agents: { a: { restarts: [[T - 2, T + 5]] }, b: { restarts: [[T + 1, T + 3]] } } },
  'a restart after an hour of turns': {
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
  "A to B to A inside a long stall of A's agent": {
    truth: {
      a: [
        [0, T],
        [T + 200, FOREVER],
      ],
      b: [[T, T + 200]],
    },
    agents: { a: { stalls: [[T - 1, T + 201]] }, b: { restarts: [[T + 190, FOREVER]] } },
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
