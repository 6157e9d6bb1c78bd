import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { conclusionsOf, leaseMargin, verdictOf } from '../../src/drill/conclusions.ts';
import { parseFault } from '../../src/drill/fault.ts';
import { junit, text } from '../../src/drill/outputs.ts';
import { search } from '../../src/drill/search.ts';
import { setUp } from '../../src/drill/setup.ts';
import { StoreProxy } from '../../src/drill/store-proxy.ts';
import { listen, onStop, scratchFile, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const safe = (kind, size, more = {}) => ({
  kind,
  size,
  leader: 'a',
  outcome: 'one_leader',
  floor: 0.1,
  takeover: 2.5,
  overlaps: [],
  ...more,
});
const split = (kind, size, lo, hi = lo + 0.05) =>
  safe(kind, size, {
    outcome: 'two_leaders',
    overlaps: [{ members: ['a', 'b'], certainty: 'proven', fenced: false, ongoing: false, length: { lo, hi } }],
  });
const results = (trials, more = {}) => ({
  election: 'billing',
  lease: 3,
  trials,
  skipped: {},
  unfinished: [],
  unprovoked: [],
  ...more,
});

describe('--fault', () => {
  test.each([
    ['step=-2s', 'backward_step', 2],
    ['step=+1500ms', 'forward_step', 1.5],
    ['pause=1m30s', 'pause', 90],
    ['cut=15s', 'cut', 15],
  ])('reads %s', (flag, kind, size) => expect(parseFault(flag)).toEqual({ kind, size }));

  test.each(['step=2s', 'pause=15', 'pause=-1s', 'pause=0s', 'cut=2d', 'kill=1s', ''])('refuses "%s"', (flag) =>
    expect(() => parseFault(flag)).toThrow('--fault: expected'),
  );
});

describe('the drill section', () => {
  const member = (name) => ({ name, command: ['app', '--db={store}'] });
  const election = (name) => ({
    name,
    kind: 'http',
    members: ['a', 'b'].map((each) => ({ name: each, url: `http://127.0.0.1:1/${each}` })),
  });
  async function read(changes, elections = [election('billing')]) {
    const drill = { lease: '10s', store: '127.0.0.1:5432', members: [member('a'), member('b')], ...changes };
    return setUp(await loadConfig(scratchFile('drill.yml', stringify({ elections, drill }))));
  }

  test('watches only its election, a hundred times a lease', async () => {
    const { watched } = await read({ election: 'billing' }, [election('search'), election('billing')]);
    expect(watched.elections).toMatchObject([{ name: 'billing', interval: 0.1 }]);
  });

  test("takes a member's variables as they are, though they look like skewwatch's keys", async () => {
    const a = { name: 'a', command: ['app', 8081], env: { password_env: 'UNSET', tls: true, DB: '{store_port}' } };
    const [first] = (await read({ members: [a, member('b')] })).drill.members;
    expect(first.command).toEqual(['app', '8081']);
    expect(Object.fromEntries(first.env)).toEqual({ password_env: 'UNSET', tls: 'true', DB: '{store_port}' });
  });

  test.each([
    [{ members: [member('a')] }, 'at least two members'],
    [{ members: [member('a'), member('c')] }, 'only one list has c and b'],
    [{ members: [member('a'), { name: 'b', command: 'app --db={store}' }] }, 'passes through no shell'],
    [{ members: [member('a'), { name: 'b', command: ['app', { store: null }] }] }, 'put the value in quotes'],
    [{ members: [member('a'), { name: 'b', command: ['app'] }] }, 'drill.members[1]: expected {store}'],
    [{ store: 'postgres://app:hunter2@db/app' }, 'drill.store: expected host:port'],
    [{ election: 'biling' }, 'expected one of: billing'],
  ])('refuses %j', (changes, message) => expect(read(changes)).rejects.toThrow(message));
});

describe('the search', () => {
  function sweep(trialOf) {
    const [sizes, trials] = [search(3, 0.03, () => [safe('cut', 6)]), []];
    for (let next = sizes.next(); !next.done; next = sizes.next(trials.at(-1))) trials.push(trialOf(next.value));
    return trials;
  }
  const smallestHarmful = (trials) => Math.min(...trials.filter((t) => t.overlaps.length).map(({ size }) => size));

  test('comes within 5% of any threshold, however wrong its estimate', async () => {
    const seconds = (min) => fc.double({ min, max: 6, noNaN: true });
    const property = fc.property(seconds(0), seconds(0), (threshold, length) => {
      const trials = sweep((size) => (size >= threshold ? split('backward_step', size, length) : safe('pause', size)));
      const found = smallestHarmful(trials);
      expect(found - threshold).toBeLessThanOrEqual(Math.max(0.03, 0.05 * found) + 1e-9);
      expect(trials.length).toBeLessThanOrEqual(16);
      expect(trials.every(({ size }) => size > 0 && size <= 6)).toBe(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  test('needs three trials when the overlap tells the threshold', () => {
    const trialOf = (size) => (size > 1.2 ? split('backward_step', size, size - 1.2) : safe('backward_step', size));
    expect(sweep(trialOf).map(({ size }) => size)).toEqual([6, 1.22, 1.17]);
  });

  test('allows for a forward step that is larger than the lease has left', () => {
    const trialOf = (size) =>
      size > 1.2
        ? { ...split('forward_step', size, Math.min(size, 2.5) - 1.2), takeover: Math.max(0, 2.5 - size) }
        : safe('forward_step', size);
    expect(sweep(trialOf).map(({ size }) => size)).toEqual([6, 1.22, 1.17]);
  });

  test('finds a small fault that does harm where the largest does none, and claims nothing of larger ones', () => {
    const trials = sweep((size) => (size > 2.5 && size < 4 ? split('pause', size, 0.1) : safe('pause', size)));
    expect(text(results(trials))).toMatch(/^A pause of 2\.5\d s gives two leaders\.$/m);
  });
});

describe('the conclusions', () => {
  const harmless = [safe('cut', 6), safe('pause', 6, { floor: 0.25 }), safe('pause', 2.8), safe('forward_step', 6)];

  test('name the smallest harmful size, the floor of a pass, and a margin that no overlap contradicts', () => {
    const steps = [split('backward_step', 6, 4.8), split('backward_step', 1.2, 0.01), safe('backward_step', 1.15)];
    const said = text(results([...harmless, ...steps]));
    expect(said).toContain('A backward step of 1.2 s or more gives two leaders.');
    expect(said).toContain(
      'Pauses up to 6 s do not give two leaders.\n  Tried 2.8 s and 6 s. Any overlap longer than 250 ms',
    );
    expect(said).toContain('monotonic clock');
    expect(said).toContain('lease_margin: 1140ms');
  });

  test('never pass a sort that was not tried, or that did not take', () => {
    const verdict = (trials, more) => verdictOf(conclusionsOf(results(trials, more)));
    const step = safe('backward_step', 6);
    expect(verdict([...harmless, step])).toBe('passed');
    expect(verdict(harmless)).toBe('unknown');
    expect(verdict([...harmless, step, { ...step, size: 3, outcome: 'unknown', doubt: 'unverified' }])).toBe('unknown');
    expect(verdict([...harmless, step], { stopped: 'it was interrupted' })).toBe('unknown');
    expect(verdict([step], { faults: [step, { kind: 'cut', size: 1 }] })).toBe('unknown');
    expect(verdict([split('pause', 6, 1)], { stopped: 'it was interrupted' })).toBe('two_leaders');
  });

  test('do not blame the clock for what the cut alone does', () => {
    const trials = [split('cut', 6, 3), split('backward_step', 6, 3)];
    expect(conclusionsOf(results(trials, { faults: trials }))[1].remedy).toContain('Mend the cut first');
    expect(leaseMargin(results(trials))).toBeUndefined();
  });

  test('keep names as text in JUnit XML', () => {
    const trials = [split('pause', 6, 1), safe('cut', 6), safe('cut', 1, { outcome: 'unknown', doubt: '<a> & "b"' })];
    const xml = junit(results(trials, { faults: trials, election: '<x>' }));
    expect(xml).toContain('name="skewwatch drill &#60;x&#62;" tests="3" failures="1" errors="1"');
    expect(xml).toContain(
      'name="cut 1s"><error message="Cannot tell whether a cut of 1 s does harm: &#60;a&#62; &#38; &#34;b&#34;.">',
    );
  });
});

test('the proxy holds bytes through a cut, delivers them in order, and learns the time between renewals', async () => {
  const clock = { time: 0, now: () => clock.time };
  const port = await listen(createServer((socket) => socket.on('error', () => {}).pipe(socket)));
  const [proxy, uncut] = [
    new StoreProxy({ host: '127.0.0.1', port }, clock),
    new StoreProxy({ host: '127.0.0.1', port }, clock),
  ];
  for (const each of [proxy, uncut]) {
    await each.listen();
    onStop(() => each.close());
  }
  const [client, other] = [proxy, uncut].map((each) => connect(each.port, '127.0.0.1').on('error', () => {}));
  for (const time of [0, 1, 2, 2.01, 3, 4, 6.5]) {
    clock.time = time;
    client.write('.');
    await once(client, 'data');
  }
  expect(proxy.usualSilence(10)).toBe(1);

  let echoed = '';
  client.on('data', (chunk) => {
    echoed += chunk;
  });
  proxy.cut();
  for (const word of ['one', 'two', 'three']) {
    client.write(word);
    other.write(word);
    await once(other, 'data');
  }
  expect(echoed).toBe('');
  client.end();
  proxy.heal();
  await once(client, 'end');
  expect(echoed).toBe('onetwothree');
});
