import { createServer } from 'node:http';
import express from 'express';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { createClaim, wrapElection } from '../../src/lib/claim.ts';
import { throughSuspend } from '../../src/lib/clock.ts';
import { readClaimReply } from '../../src/systems/http/claim-reply.ts';
import { listen, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const handClock = () => ({
  at: 100,
  now() {
    return this.at;
  },
  wall: () => 1_800_000_000,
});

/** Each tenure as [start, end, term], read as the daemon reads it. */
function tenuresOf(claim) {
  const { edges } = readClaimReply(JSON.parse(JSON.stringify(claim.reply())));
  const at = (age) => (age === undefined ? undefined : edges.uptime - age);
  return edges.tenures.map(({ startAge, endAge, term }) => [at(startAge), at(endAge), term]);
}

describe('createClaim', () => {
  test('reports each edge at the moment of its call, and a new term as a new tenure', async () => {
    const clock = handClock();
    const claim = await createClaim({ clock });
    expect(claim.reply()).toMatchObject({
      leader: false,
      uptime_seconds: 100,
      tenures: [],
      time_seconds: 1_800_000_000,
    });
    const calls = [() => claim.lead({ term: 1 }), () => claim.lead({ term: 1 }), claim.follow, claim.follow];
    for (const call of [...calls, () => claim.lead({ term: 2 }), () => claim.lead({ term: 3 })]) {
      call();
      clock.at++;
    }
    expect(tenuresOf(claim)).toEqual([
      [100, 102, 1],
      [104, 105, 2],
      [105, undefined, 3],
    ]);
    expect(claim.reply()).toMatchObject({ leader: true, term: 3 });
  });

  test.each([
    ['a reply', () => {}],
    ['a late follow', (claim) => claim.follow()],
    ['a late renewal', (claim) => claim.lead({ until: 200 })],
  ])('a tenure ends at its deadline when a pause is followed by %s', async (_, wake) => {
    const clock = handClock();
    const claim = await createClaim({ clock });
    claim.lead({ until: 103 });
    claim.lead({ until: 105 });
    clock.at = 160;
    wake(claim);
    expect(tenuresOf(claim)[0]).toEqual([100, 105, undefined]);
  });

  test('any sequence of calls gives a bounded reply that the daemon accepts', async () => {
    const step = fc.record({
      wait: fc.double({ min: 0, max: 3, noNaN: true }),
      call: fc.constantFrom('lead', 'follow'),
      term: fc.option(fc.nat(2), { nil: undefined }),
      lasts: fc.option(fc.double({ min: -1, max: 3, noNaN: true }), { nil: undefined }),
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 300, size: 'max' }), async (steps) => {
      const clock = handClock();
      const claim = await createClaim({ clock });
      for (const { wait, call, term, lasts } of steps) {
        const until = lasts === undefined ? undefined : clock.at + lasts;
        claim[call]({ term, until });
        clock.at += wait;
        expect(claim.isLeader()).toBe(call === 'lead' && clock.at < (until ?? Number.POSITIVE_INFINITY));
        expect(tenuresOf(claim).length).toBeLessThanOrEqual(32);
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 30 });
  });

  test('refuses a term or a deadline that is no number', async () => {
    const claim = await createClaim();
    expect(() => claim.lead({ term: '7' })).toThrow('term must be an integer');
    expect(() => claim.lead({ until: new Date() })).toThrow('until must be an instant');
    expect(() => claim.lead({ until: Date.now() / 1000 })).toThrow('until must be an instant');
    expect(claim.isLeader()).toBe(false);
  });

  test.each([
    ['node:http', (handler) => handler],
    ['express', (handler) => express().get('/', handler)],
  ])('the handler serves under %s', async (_, mount) => {
    const claim = await createClaim();
    claim.lead({ term: 7 });
    const response = await fetch(`http://127.0.0.1:${await listen(createServer(mount(claim.handler)))}/`);
    expect(response.headers.get('cache-control')).toBe('no-store');
    expect(readClaimReply(await response.json())).toMatchObject({ leader: true, term: 7 });
  });
});

describe('wrapElection', () => {
  test('a tenure runs from the first yes to the last, however long the question takes', async () => {
    const clock = handClock();
    const answers = [false, true, true, false, { leader: true, term: 4 }, { leader: true, term: 5 }, false];
    const claim = await wrapElection(
      () => {
        clock.at += 10;
        return answers.shift();
      },
      { clock },
    );
    while (answers.length > 1) claim.isLeader();
    expect(tenuresOf(claim)).toEqual([
      [120, 120, undefined],
      [150, 150, 4],
      [160, 160, 5],
    ]);
  });

  test('an election that answers with a promise is refused, not taken for a yes', async () => {
    const claim = await wrapElection(async () => false);
    expect(claim.isLeader).toThrow('must answer true, false');
  });

  test('an election that throws is served as unknown, and the server lives', async () => {
    const claim = await wrapElection(() => {
      throw new Error('not connected');
    });
    const response = await fetch(`http://127.0.0.1:${await listen(createServer(claim.handler))}/`);
    expect(response.status).toBe(500);
  });
});

test('without the native module, a suspend still counts and the coarse clock adds no jitter', () => {
  let awake = 5.003;
  let asleep = 0;
  const now = throughSuspend(
    () => awake,
    () => Math.floor((awake + asleep) * 100) / 100,
  );
  const start = now();
  awake += 0.0075;
  expect(now() - start).toBeCloseTo(0.0075, 9);
  asleep += 60;
  expect(now() - start).toBeCloseTo(60.0075, 1);
});
