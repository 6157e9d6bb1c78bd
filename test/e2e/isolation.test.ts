import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { startDaemon } from '../rig/daemon.ts';
import { inOwnNetwork } from '../rig/own-network.ts';
import { listen } from '../rig/processes.ts';
import { sickNeeds } from '../rig/sick-targets.ts';
import { describeWith } from '../rig/suite.ts';

describeWith(sickNeeds, 'a sick target costs only itself', () => {
  test("with every sort of them at once, a healthy election's 700 ms overlap is proven", async () => {
    const { proven, failures, refusals } = await inOwnNetwork('isolation.ts', 'overlapAmongSickTargets');
    expect(proven).toBeGreaterThan(0);
    expect(Object.keys(failures).filter((target) => target.startsWith('healthy/'))).toEqual([]);
    for (const kind of ['http', 'etcd', 'redis', 'zookeeper', 'postgres', 'mysql', 'mongodb']) {
      expect(failures).toMatchObject({
        [`sick-${kind}/silent-name-1`]: expect.stringMatching(/timeout|dns/),
        [`sick-${kind}/no-such-name`]: 'dns',
        [`sick-${kind}/refused`]: 'refused',
      });
    }
    expect(failures).toMatchObject({
      'sick-cache/refused': 'refused',
      'sick-replies/garbage': 'malformed',
      'sick-replies/reset': 'reset',
      'sick-replies/endless': 'too_large',
      'sick-expositions/long-line': 'too_large',
      'sick-expositions/backtracking': 'not_found',
    });
    expect(refusals[1]).toMatch(/aliases written out, the file is too large/);
    expect(refusals[2]).toMatch(/key0: unknown key/);
  });

  test('one process under two addresses counts once, and two names at one address count twice', async () => {
    const once = [
      ['127.0.0.1:PORT', 'localhost:PORT'],
      ['a.good.test:PORT', '127.0.0.1:PORT'],
    ];
    const twice = [
      ['a.good.test:PORT', 'b.good.test:PORT'],
      ['127.0.0.1:PORT/a', 'localhost:PORT/b'],
      ['127.0.0.1:PORT', 'localhost:OTHER'],
    ];
    expect(await inOwnNetwork('isolation.ts', 'leadersCounted', [...once, ...twice])).toEqual([
      ...once.map(() => ({ servers: 1, proven: false })),
      ...twice.map(() => ({ servers: 2, proven: true })),
    ]);
  });

  test('a kept connection that closes as our request leaves is no failure, but a new one that closes is', async () => {
    const used = new WeakSet();
    let closed = 0;
    const server = createServer(({ url, socket }, response) => {
      if (url === '/idle' && !used.has(socket)) {
        used.add(socket);
        return response.end('{"leader": true}');
      }
      if (url === '/idle') closed++;
      socket.destroy();
    });
    const origin = `http://127.0.0.1:${await listen(server)}`;
    const members = ['idle', 'broken'].map((name) => ({ name, url: `${origin}/${name}` }));
    const daemon = await startDaemon({ elections: [{ name: 'e', kind: 'http', members }] });
    await daemon.until(() => closed >= 4);
    const failures = (await daemon.metrics()).all('skewwatch_probe_failures_total');
    expect(failures.map(({ labels }) => [labels.target, labels.reason])).toEqual([['e/broken', 'reset']]);
  });
});
