import { fileURLToPath } from 'node:url';
import { fakeClock } from './faketime.ts';
import { freePort, scratchFile, start } from './processes.ts';

const SITE = fileURLToPath(new URL('token-site.mjs', import.meta.url));

export const SITE_PASSWORD = 'open sesame & co';

/** A site whose wall clock is `offset` seconds ahead. It needs libfaketime. */
export async function startTokenSite({ offset = 0, lifetime = 4, leeway = 0 } = {}) {
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const settings = JSON.stringify({ port, lifetime, leeway, password: SITE_PASSWORD });
  const site = start(process.execPath, [SITE, settings], { env: fakeClock(offset).env });
  await site.until(() => fetch(origin));
  return { ...site, origin };
}

export async function healthyHttpStore(name) {
  const sites = await Promise.all([0, 0.05].map((offset) => startTokenSite({ offset, lifetime: 10 })));
  return {
    name,
    kind: 'http',
    issuer: {
      url: `${sites[0].origin}/oauth/token`,
      username: 'skewwatch',
      password_file: scratchFile('secret', SITE_PASSWORD),
      form: { grant_type: 'client_credentials' },
    },
    canary: { ttl: '10s' },
    members: sites.map(({ origin }, i) => ({ name: `site-${i}`, url: `${origin}/whoami` })),
  };
}
