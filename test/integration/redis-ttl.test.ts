import { expect, it, vi } from 'vitest';
import { libfaketime } from '../rig/faketime.ts';
import { leastPrivileges, membersOf, redis, startReplicated } from '../rig/redis.ts';
import { describeWith } from '../rig/suite.ts';
import { exampleStore, watchStore } from '../rig/ttl.ts';

vi.stubEnv('REDIS_PASSWORD', 'secret');
const config = [leastPrivileges(['Predicted skew', 'Canaries'])];
const store = (servers, changes = {}) =>
  exampleStore('redis-ttl.yml', { members: membersOf(servers), canary: { ttl: '3s' }, ...changes });

describeWith([redis, libfaketime], 'TTL skew on Redis', () => {
  it.concurrent('finds a healthy store healthy, with the documented privileges', async () => {
    const [eu, us, ap] = await startReplicated([0, 0.025, -0.025], { config });
    const watched = await watchStore(store({ us, eu, ap }, { contract: undefined }));
    await watched.expectHealthy();
    await watched.expectSkew('us', { predicted: -0.025, observed: -0.025, within: 0.02 });
    await watched.expectNothingRefused();
    expect(await watched.metric('member_writer', 'eu')).toBe(1);
    expect(await watched.metric('missed_deletions_total', 'us')).toBe(0);
    await watched.stop('SIGTERM');
    await eu.until(async () => (await eu.command('DBSIZE')) === 0);
  });

  it.concurrent('predicts the token incident read-only, and sees a clock step', async () => {
    const [eu, us, ap] = await startReplicated([0, -40, 25], { config: [leastPrivileges(['Predicted skew'])] });
    const watched = await watchStore(store({ eu, us, ap }, { canary: undefined }));
    await watched.expectSkew('us', { predicted: 40, within: 0.01 });
    await watched.expectSkew('ap', { predicted: -25, within: 0.01 });
    const metrics = await watched.metrics();
    const broken = metrics.all('skewwatch_ttl_predicted_violation').filter(({ value }) => value);
    expect(broken.map(({ labels }) => `${labels.member} ${labels.direction}`)).toEqual(['us late', 'ap early']);
    expect(metrics.value('skewwatch_ttl_spread_seconds', { measurement: 'predicted' })).toBeCloseTo(65, 0);
    expect(metrics.value('skewwatch_ttl_member_clock_offset_seconds', { member: 'us' })).toBeCloseTo(40, 0);

    us.clock.set(0);
    await watched.expectSkew('us', { predicted: 0 });
    expect(await watched.metric('member_clock_steps_total', 'us', { direction: 'forward' })).toBe(1);
    await watched.expectNothingRefused();
    expect(await eu.command('INFO', 'commandstats')).not.toContain('cmdstat_set');
  });

  it.concurrent('proves a fast replica early, even one on which the canary never appears', async () => {
    const [eu, us, ap] = await startReplicated([0, 1.5, 600], { config });
    const watched = await watchStore(store({ eu, us, ap }));
    await watched.expectSkew('us', { observed: -1.5 });
    await watched.expectSkew('ap', { observed: -3, within: 0.5 });
    await watched.expectViolation('us', 'early');
    await watched.expectViolation('ap', 'early');
    expect(await watched.metric('observed_uncertainty_seconds', 'ap')).toBeUndefined();
    expect(await watched.metric('violations_total', 'eu', { direction: 'early' })).toBe(0);
  });

  it.concurrent('proves a slow replica late once its link is cut, and reports the deletion that it misses', async () => {
    const [eu, us] = await startReplicated([0, -4], { config });
    const watched = await watchStore(store({ eu, us }));
    await watched.canaries();
    us.link.cut();
    await watched.expectAbove('overdue_seconds', 'us', 1);
    await watched.expectViolation('us', 'late');
    await watched.expectSkew('us', { observed: 4, within: 0.25 });
    await watched.expectInconclusive('us', 'never_arrived');
    await watched.expectAbove('missed_deletions_total', 'us', 0);
    expect(await watched.metric('violations_total', 'us', { direction: 'early' })).toBe(0);
  });
});
