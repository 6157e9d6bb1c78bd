import { createServer } from 'node:net';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { ProbeError } from '../../src/core/probe.ts';
import { countTransactions } from '../../src/systems/mysql/dialect.ts';
import { kindOf } from '../../src/systems/table.ts';
import { listen, scratchFile, stopAll } from '../rig/processes.ts';

afterAll(stopAll);

const refusal = (config) =>
  loadConfig(scratchFile('c.yml', stringify(config))).then(
    () => 'accepted',
    (error) => error.message,
  );

test.each([
  ['0-1-42', 42],
  ['0-1-42,7-2-8', 50],
  ['3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5', 5],
  ['3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:8:11-12,\n4e11fa47-71ca-11e1-9e33-c80aa9429562:3', 9],
  ['3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:repair_2:1-2', 7],
])('the GTID set %j holds %i transactions', (gtids, count) => {
  expect(countTransactions(gtids)).toBe(count);
});

test.each([
  [{ query: 'SELECT 1' }, /^accepted$/],
  [{ preset: 'spring', lock: 'a', table: 'app.INT_LOCK', region: 'west', ttl: '10s' }, /^accepted$/],
  [{}, /either "query" or "preset"/],
  [{ query: 'SELECT 1', preset: 'shedlock', lock: 'a' }, /either "query" or "preset"/],
  [{ preset: 'shedlock' }, /lock.*name of the lock/],
  [{ preset: 'shedlok', lock: 'a' }, /preset.*shedlock/],
  [{ preset: 'shedlock', lock: 'a', ttl: '10s' }, /ttl.*preset: spring/],
  [{ query: 'SELECT 1', table: 'locks' }, /table.*beside "preset"/],
  [{ preset: 'shedlock', lock: 'a', table: 'locks; DROP TABLE x' }, /table.*schema\.table/],
])('a lease store with %j', async (keys, outcome) => {
  const store = { kind: 'postgres', url: 'postgres://127.0.0.1/app', ...keys };
  expect(await refusal({ elections: [{ name: 'e', kind: 'http', store }] })).toMatch(outcome);
});

test.each([
  ['mysql', {}, /^accepted$/],
  ['mysql', { predicate: 'expires_at > UTC_TIMESTAMP(3)' }, /^accepted$/],
  ['mysql', { predicate: 'expires_at > now()' }, /max_late.*at least 1 s/],
  ['mysql', { predicate: 'expires_at > CURRENT_TIMESTAMP' }, /max_late.*at least 1 s/],
  ['mysql', { now: 'NOW(0)', predicate: 'expires_at > NOW(6)' }, /max_early.*at least 1 s/],
  ['mysql', { column_type: 'timestamptz' }, /column_type.*datetime/],
  ['postgres', { predicate: 'expires_at > now()' }, /^accepted$/],
  ['postgres', { predicate: 'valid_until > now()' }, /predicate.*expires_at/],
])('an exact contract on %s with %j', async (kind, keys, outcome) => {
  const members = [{ name: 'a', url: `${kind}://127.0.0.1` }];
  const contract = { max_early: '0s', max_late: '0s' };
  expect(await refusal({ ttl: [{ name: 's', kind, members, contract, ...keys }] })).toMatch(outcome);
});

describe('a server that is not what the kind expects', () => {
  let reply;
  const answer = (socket) =>
    socket
      .on('error', () => {})
      .end(reply)
      .resume();
  const port = listen(createServer(answer));

  async function failureOn(kind, bytes) {
    reply = bytes;
    const member = kindOf('election', kind).connect({ name: 'a', url: `${kind}://127.0.0.1:${await port}` });
    return member.claim().catch((error) => error);
  }

  const postgresMessage = (type, body) => {
    const header = Buffer.from(`${type}0000`);
    header.writeInt32BE(body.length + 4, 1);
    return Buffer.concat([header, body]);
  };
  const mysqlPacket = (body) => Buffer.concat([Buffer.from([body.length, 0, 0, 0]), body]);

  test('PostgreSQL asking for a GSSAPI login, at which the driver throws, fails one probe', async () => {
    const failure = await failureOn('postgres', postgresMessage('R', Buffer.from([0, 0, 0, 7])));
    expect(failure.reason).toBe('malformed');
  });

  test.each(['E', 'N'])('a PostgreSQL message %s that never ends does not freeze the process', async (type) => {
    expect((await failureOn('postgres', postgresMessage(type, Buffer.from('SFATAL\0')))).reason).toBe('malformed');
  });

  const body = fc.uint8Array({ maxLength: 80 });
  const messages = fc.array(fc.tuple(fc.constantFrom(...'RETDZKSNC1'), body), { minLength: 1, maxLength: 3 });

  test.each([
    ['postgres', messages.map((all) => Buffer.concat(all.map(([type, bytes]) => postgresMessage(type, bytes))))],
    ['mysql', body.map(mysqlPacket)],
  ])(
    '%s: any reply fails the probe in our own words, and nothing else',
    async (kind, replies) =>
      await fc.assert(
        fc.asyncProperty(replies, async (bytes) => (await failureOn(kind, bytes)) instanceof ProbeError),
        { seed: 1, numRuns: 150 },
      ),
  );
});
