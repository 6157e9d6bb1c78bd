import { describe, expect, it } from 'vitest';
import { remoteOffsets } from '../../src/clock/trackers/remote-offsets.ts';
import { RemoteSteps } from '../../src/clock/trackers/remote-steps.ts';
import { NodeExporterFeed } from '../../src/fleet/node-exporter-feed.ts';

describe('remote steps', () => {
  const blamed = (steps, hosts, freeze = undefined) => {
    const remote = new RemoteSteps();
    if (freeze) remote.observeFreeze(0, freeze);
    for (const [at, [host, size, reader = 'one']] of steps.entries())
      remote.add(host, reader, { type: 'step', at, size }, hosts);
    return remote.slots(60).map(({ labels }) => labels.host);
  };

  it.each([
    ['one of three hosts', [['a', 9]], 3, undefined, ['a']],
    [
      'one host, seen by two probes',
      [
        ['a', -9, 'election'],
        ['a', -9.01, 'ttl'],
      ],
      2,
      undefined,
      ['a'],
    ],
    [
      'one host twice, seen by two probes',
      [
        ['a', 9, 'election'],
        ['a', 9, 'election'],
        ['a', 9, 'ttl'],
        ['a', 9, 'ttl'],
      ],
      2,
      undefined,
      ['a', 'a'],
    ],
    [
      'all hosts, backward',
      [
        ['a', -9],
        ['b', -9],
      ],
      2,
      undefined,
      ['a', 'b'],
    ],
    [
      'all hosts, by different sizes',
      [
        ['a', 9],
        ['b', 30],
      ],
      2,
      undefined,
      ['a', 'b'],
    ],
    [
      'all hosts alike, as after a freeze of ours',
      [
        ['a', 9],
        ['b', 9.05],
        ['c', 9],
      ],
      3,
      undefined,
      [],
    ],
    ['the only host, by the size of a known freeze', [['a', 9]], 1, 9, []],
  ])('a jump of %s', (_, steps, hosts, freeze, expected) => expect(blamed(steps, hosts, freeze)).toEqual(expected));

  it('shows a backward step at once, and a forward one when the other hosts have been read', () => {
    const remote = new RemoteSteps();
    remote.add('a', 'one', { type: 'step', at: 0, size: 9 }, 2);
    remote.add('b', 'one', { type: 'step', at: 0, size: -9 }, 2);
    expect([remote.slots(1).length, remote.slots(30).length]).toEqual([1, 2]);
  });
});

describe('remote offsets', () => {
  const verdict = (offset) => ({ verdict: { offset, error: 0 } });

  it.each([
    ['one member is behind', { a: 30, b: 0 }, {}, { a: 30 }],
    ['the only member differs', { a: 30 }, {}, { a: 30 }],
    ['the only member differs since we jumped', { a: 30 }, { jumped: true }, {}],
    ['we are ahead, and our sources say so', { a: 30, b: 30 }, verdict(-30), {}],
    ['we are ahead, and only the members show it', { a: 30, b: 30, c: 40 }, {}, { observer: -30, c: 10 }],
    ['all members are behind, by our sources', { a: 30, b: 30 }, verdict(0), { a: 30, b: 30 }],
    ['no two clocks agree', { a: 30, b: 60 }, {}, {}],
    ['a member on our host shares our error', { observer: 0 }, verdict(30), {}],
  ])('%s', (_, read, observer, expected) => {
    const clocks = new Map(Object.entries(read).map(([host, offset]) => [host, { offset, error: 0 }]));
    const wrong = remoteOffsets(clocks, { host: 'observer', jumped: false, ...observer }).filter(
      ({ offset }) => offset,
    );
    expect(Object.fromEntries(wrong.map(({ host, offset }) => [host, offset]))).toEqual(expected);
  });

  it('gives only the part beyond the error bound', () => {
    const clocks = new Map([['a', { offset: -2, error: 1.5 }]]);
    expect(remoteOffsets(clocks, { host: 'observer', jumped: false, ...verdict(0) })[0].offset).toBe(-0.5);
  });
});

describe("a node_exporter's clock", () => {
  function seenAfter({ wall, boot, at = 2, took = 0.002 }) {
    const feed = new NodeExporterFeed(undefined, 10);
    const read = (sent, received, wall, bootTime) =>
      feed.reply({ sent, received, value: { wall, bootTime, host: 'a' } });
    const first = read(0, 0.002, 1000.001, 500);
    const { records, status } = read(at, at + took, 1000.001 + at + wall, 500 + boot);
    const events = records.map(({ event }) => [event.type, Number(event.size.toFixed(2))]);
    return { events, unbroken: status.epoch === first.status.epoch };
  }

  it.each([
    ['a step', { wall: -30, boot: -30 }, [['step', -30]]],
    ['a step too small to move the boot time', { wall: 0.5, boot: 0 }, [['step', 0.5]]],
    ['a freeze of that host', { wall: -1.9, boot: 0 }, [['freeze', 1.9]]],
    ['a freeze of the hub', { wall: 30, boot: 0 }, []],
    ['a slow answer', { wall: 4, boot: 0, took: 4 }, []],
    ['a reboot', { wall: 0, boot: 501 }, []],
  ])('%s', (_, change, events) => expect(seenAfter(change)).toEqual({ events, unbroken: true }));

  it('is unwatched during an outage, but a large step in it is still found', () =>
    expect(seenAfter({ wall: -30, boot: -30, at: 60 })).toEqual({ events: [['step', -30]], unbroken: false }));
});
