import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { startDaemon } from '../rig/daemon.ts';
import { listen, scratchFile } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([openssl], 'a member behind TLS', () => {
  test.each([
    ['http', {}, '{"leader": true}'],
    ['metric', { metric: 'leads{name="x"}' }, 'leads{name="y"} 0\nleads{name="x"} 1\n'],
  ])(
    'of kind %s takes a CA, a client certificate, basic auth and a rotating token file',
    async (kind, fields, body) => {
      const authority = certificateAuthority();
      const own = authority.issue();
      const accepted = new Set([`Basic ${btoa('user:p@ss')}`, 'Bearer first']);
      const server = createServer(
        {
          ca: readFileSync(authority.ca_file),
          cert: readFileSync(own.cert_file),
          key: readFileSync(own.key_file),
          requestCert: true,
        },
        (request, response) => response.writeHead(accepted.has(request.headers.authorization) ? 200 : 401).end(body),
      );
      const origin = `127.0.0.1:${await listen(server)}`;
      const token = scratchFile('token', 'first\n');
      const tls = { ca_file: authority.ca_file, ...authority.issue('client') };
      const members = {
        basic: { tls, username: 'user', password_env: 'THE_PASSWORD' },
        inUrl: { tls, url: `https://user:p%40ss@${origin}/` },
        token: { tls, bearer_token_file: token },
        otherCa: { tls: { ...tls, ca_file: certificateAuthority().ca_file }, bearer_token_file: token },
        otherName: { tls: { ...tls, server_name: 'other.example' }, bearer_token_file: token },
        noCertificate: { tls: { ca_file: authority.ca_file }, bearer_token_file: token },
      };
      const listed = Object.entries(members).map(([name, access]) => ({
        name,
        url: `https://${origin}/${name}`,
        ...access,
      }));
      const daemon = await startDaemon(
        { elections: [{ name: 'e', kind, ...fields, interval: '250ms', timeout: '20s', members: listed }] },
        { env: { THE_PASSWORD: 'p@ss' } },
      );
      const leading = async () =>
        (await daemon.metrics()).all('skewwatch_is_leader').map((sample) => sample.labels.member);
      const failures = (member, reason) =>
        daemon.value('skewwatch_probe_failures_total', { target: `e/${member}`, ...(reason && { reason }) });

      await expect.poll(leading).toEqual(['basic', 'inUrl', 'token']);
      for (const member of ['otherCa', 'otherName'])
        await expect.poll(() => failures(member, 'tls')).toBeGreaterThan(0);
      await expect.poll(() => failures('noCertificate')).toBeGreaterThan(0);

      accepted.delete('Bearer first');
      await expect.poll(leading).toEqual(['basic', 'inUrl']);
      accepted.add('Bearer second');
      writeFileSync(token, 'second');
      await expect.poll(leading).toEqual(['basic', 'inUrl', 'token']);
    },
  );
});
