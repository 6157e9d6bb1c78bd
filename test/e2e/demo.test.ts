import { expect, test } from 'vitest';
import { command, parseExposition } from '../rig/daemon.ts';
import { iproute, onlyLoopback } from '../rig/namespaces.ts';
import { freePort, start } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([iproute], 'skewwatch demo', () => {
  const demo = (...args) => [process.execPath, command, 'demo', ...args];

  test.concurrent('catches both incidents with no network but loopback', async () => {
    const run = start('unshare', [...onlyLoopback().slice(1), ...demo('--exit')]);
    expect(await run.exited, run.output()).toBe(0);
    for (const words of [
      'simulated',
      "skewwatch: node-a's clock stepped back 2 s",
      'In billing, a and b both led for at least',
      'In tokens, ap and us broke the expiry contract',
      "The bounds rest on a hub's exchanges",
      'In billing-monotonic the same step did no harm',
    ]) {
      expect(run.output()).toContain(words);
    }
    expect(run.output()).toMatch(/us \(on site-us\) .* by its clock \((3[89]|4[01])[\d.]* s behind the observer's\)/);
    expect(run.output()).toMatch(/ap \(on site-ap\) .* by its clock \(2[3-6][\d.]* s ahead of the observer's\)/);
  });

  test.concurrent('leaves the page and the metrics up', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const [program, ...args] = demo(`--web.listen-address=${address}`);
    const run = start(program, args);
    const get = async (path) => (await fetch(`http://${address}${path}`)).text();
    await run.until(() => run.output().includes('Watch it at'));
    expect(await get('/api/v1/status')).toContain('The story is still playing');
    await run.until(() => run.output().includes('The story is over'));
    const { value } = parseExposition(await get('/metrics'));
    const nodeA = parseExposition(await get('/agents/node-a/metrics'));
    expect(value('skewwatch_agents', { state: 'up' })).toBe(2);
    expect(value('skewwatch_overlaps_total', { election: 'billing', certainty: 'proven' })).toBe(1);
    expect(value('skewwatch_overlaps_total', { election: 'billing-monotonic', certainty: 'proven' })).toBe(0);
    expect(nodeA.value('skewwatch_clock_last_step_seconds')).toBeCloseTo(-2, 1);
    expect(value('skewwatch_ttl_predicted_skew_seconds', { member: 'us' })).toBeCloseTo(40, -0.5);
    expect(await get('/')).toContain('<!doctype html>');
    expect(await get('/api/v1/status')).toContain('This is a demo');
    expect(await run.stop('SIGTERM')).toBe(0);
  });
});
