import { expect, test } from 'vitest';
import { skewwatch } from '../rig/daemon.ts';
import { libfaketime } from '../rig/faketime.ts';
import { freePort, scratchFile } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';
import { SITE_PASSWORD, startTokenSite } from '../rig/tokens.ts';
import { exampleStore, watchStore } from '../rig/ttl.ts';

/** The example's store, with the first site as its issuer. A site is `[its settings, its member's keys]`. */
async function watch(file, sites) {
  const store = exampleStore(file, { canary: { ttl: '4s' } });
  const [issuerPath, validatorPath] = [store.issuer, store.members[0]].map(({ url }) => new URL(url).pathname);
  const started = await Promise.all(Object.values(sites).map(([settings]) => startTokenSite(settings)));
  return watchStore({
    ...store,
    issuer: {
      ...store.issuer,
      url: started[0].origin + issuerPath,
      password_file: scratchFile('secret', SITE_PASSWORD),
    },
    members: Object.entries(sites).map(([name, [, keys]], i) => ({
      name,
      url: started[i].origin + validatorPath,
      ...keys,
    })),
  });
}

describeWith([libfaketime], 'tokens over HTTP as a TTL store', () => {
  test.concurrent('healthy validators meet the default contract, and no token is shown', async () => {
    const store = await watch('http-ttl.yml', {
      eu: [],
      us: [{ offset: -0.05 }],
      lenient: [{ leeway: 2 }, { leeway: '2s' }],
    });
    await store.expectHealthy();
    await store.expectNothingRefused();
    await store.expectSkew('lenient', { predicted: 2, observed: 2, within: 1.2 });
    const events = await (await fetch(`${store.url}/api/v1/events`)).text();
    expect(store.output() + events + (await store.metrics()).text).not.toMatch(/eyJ|sesame/);
    await store.stop();
  });

  test.concurrent('a JWT validator that is ahead is early; one that is behind is late, and refuses fresh tokens', async () => {
    const store = await watch('http-ttl.yml', { eu: [], ahead: [{ offset: 25 }], behind: [{ offset: -5 }] });
    await store.expectSkew('ahead', { predicted: -25, within: 1.2 });
    await store.expectViolation('ahead', 'early');
    await store.expectSkew('behind', { predicted: 5, observed: 5, within: 1.2 });
    await store.expectViolation('behind', 'late');
    await store.expectViolation('behind', 'early');
    await store.expectAbove('arrival_delay_seconds', 'behind', 2);
    expect(await store.metric('verdict', 'eu', { verdict: 'violated' })).toBe(0);
    await store.stop();
  });

  test.concurrent('a session, whose server rounds nothing and never says "expired", is measured finely', async () => {
    const store = await watch('http-session-ttl.yml', { a: [], behind: [{ offset: -3 }], ahead: [{ offset: 25 }] });
    await store.expectSkew('a', { observed: 0, within: 0.2 });
    await store.expectSkew('behind', { observed: 3, within: 0.2 });
    await store.expectViolation('behind', 'late');
    await store.expectViolation('ahead', 'early');
    await store.stop();
  });

  test.concurrent('a session that each use extends with no new cookie is a fault of the config, and never late', async () => {
    const { origin } = await startTokenSite();
    const store = await watchStore(
      exampleStore('http-session-ttl.yml', {
        issuer: { url: `${origin}/idle/login` },
        members: [{ name: 'a', url: `${origin}/idle/session` }],
        canary: { ttl: '4s' },
      }),
    );
    // Reads are retried each second, so by the fourth a canary would be past the contract.
    await expect.poll(() => store.value('skewwatch_probe_failures_total', { reason: 'sliding' })).toBeGreaterThan(3);
    await store.expectNoViolation();
    expect((await skewwatch(['check', store.url])).output).toContain('renews the session on each use');
    await store.stop();
  });

  test.concurrent('a validator that refuses every token is inconclusive, not early, and a dead one is down', async () => {
    const site = await startTokenSite();
    const issuer = {
      ...exampleStore('http-ttl.yml').issuer,
      url: `${site.origin}/oauth/token`,
      password_file: scratchFile('secret', SITE_PASSWORD),
    };
    const members = [
      { name: 'a', url: `${site.origin}/whoami` },
      { name: 'dead', url: `http://127.0.0.1:${await freePort()}/whoami` },
    ];
    const store = await watchStore(
      exampleStore('http-ttl.yml', { issuer, members, header: 'x-wrong', canary: { ttl: '4s' } }),
    );
    await store.expectInconclusive('a', 'never_arrived');
    await store.expectNoViolation();
    expect(await store.metric('member_up', 'dead')).toBe(0);
    await store.stop();
  });
});
