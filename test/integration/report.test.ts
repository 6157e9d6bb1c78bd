import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { afterEach, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { skewwatch, startDaemon } from '../rig/daemon.ts';
import { leaseIncident, scriptedHost } from '../rig/journals.ts';
import { startMember } from '../rig/members.ts';
import { freePort, listen, scratchFile, scratchFolder, stopAll } from '../rig/processes.ts';
import { election, playOverlap, reportAsJson, startAgent } from '../rig/review.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([openssl], 'skewwatch report', () => {
  afterEach(stopAll);

  test('merges a daemon with a folder, and names each daemon that it could not read', async () => {
    const [a, b] = await Promise.all([startAgent('a'), startAgent('b')]);
    const truth = await playOverlap(a.member, b.member, 10);
    await a.stop('SIGTERM');
    const gone = `127.0.0.1:${await freePort()}`;
    const hung = `http://127.0.0.1:${await listen(createServer(() => {}))}`;
    const other = `http://127.0.0.1:${await listen(createServer((_, response) => response.end('{}')))}`;
    const report = await reportAsJson([a.storage, b.url, `http://user:hunter2@${gone}`, hung, other, '--timeout=4s']);
    const [{ length }] = report.timeline.groups[0].overlaps;
    expect(report.findings[0].headline).toMatch(/^In billing, a and b both led for at least/);
    expect([length.lo <= truth, truth <= length.hi]).toEqual([true, true]);
    expect(report.unseen).toEqual(
      expect.arrayContaining([
        expect.stringContaining(`http://${gone} could not be reached: nothing listens there`),
        expect.stringContaining(`${hung} could not be reached: no answer within 4 s`),
        expect.stringContaining(`${other} could not be reached: this is no skewwatch`),
      ]),
    );
    expect(report.output).toContain('[5/5]');
    expect(report.output).not.toContain('hunter2');
  });

  test('gets past TLS, a client certificate and a password, and pages through a long journal', async () => {
    const ca = certificateAuthority();
    const web = {
      tls_server_config: { ...ca.issue(), client_auth_type: 'RequireAndVerifyClientCert', client_ca_file: ca.ca_file },
      basic_auth_users: { reviewer: hashSync('secret', 4) },
    };
    const past = scriptedHost('guarded');
    for (let second = 0; second < 12_000; second++) past.step(second, 1);
    const args = [`--web.config.file=${scratchFile('web.yml', stringify(web))}`];
    const { address } = await startDaemon({ host: 'guarded' }, { args, storage: past.write() });
    const { cert_file, key_file } = ca.issue('reviewer');
    const tls = [`https://${address}`, `--ca-file=${ca.ca_file}`, `--cert-file=${cert_file}`, `--key-file=${key_file}`];
    expect(await skewwatch(['report', ...tls])).toMatchObject({
      code: 2,
      stdout: '',
      output: expect.stringContaining('HTTP 401'),
    });
    const { timeline } = await reportAsJson([
      ...tls,
      '--username=reviewer',
      `--password-file=${scratchFile('p', 'secret\n')}`,
    ]);
    expect(timeline.groups[0].lanes[0].marks.filter(({ size }) => size === 1)).toHaveLength(12_000);
  });

  test("writes Markdown to standard output, and a file in its extension's format", async () => {
    const folders = leaseIncident({ errorBound: 0.001 }, { errorBound: 0.001 }).map((host) => host.write());
    const { stdout } = await skewwatch(['report', ...folders, '--since=2026-03-01T15:00:00+01:00']);
    expect(stdout).toMatch(/^# Incident report\n\n\*\*In billing, a and b both led for at least/);
    const file = join(scratchFolder(), 'incident.html');
    expect(await skewwatch(['report', ...folders, '-o', file])).toMatchObject({ code: 0, stdout: '' });
    expect(readFileSync(file, 'utf8')).toMatch(/^<!doctype html>.*both led for at least/s);
  });

  test("a hub's report names an agent that does not answer, and gives no all-clear", async () => {
    const [a, b] = await Promise.all([startAgent('a'), startAgent('b')]);
    const gone = `http://127.0.0.1:${await freePort()}`;
    const hub = await startDaemon({ agents: { urls: [a.url, b.url, gone] } });
    await expect.poll(() => hub.value('skewwatch_agents', { state: 'up' })).toBe(2);
    const { findings, unseen } = await reportAsJson([hub.url]);
    expect(findings).toMatchObject([{ level: 'warning', code: 'no_overlap' }]);
    expect(unseen[0]).toContain(`no answer from 1 agent: ${gone}`);
  });

  test('a daemon that cannot read its journal gives no all-clear', async () => {
    const storage = scratchFolder();
    mkdirSync(join(storage, '0000000000000001.jsonl'));
    const members = await Promise.all([startMember('a', true), startMember('b')]);
    const daemon = await startDaemon({ elections: [election('billing', ...members)] }, { storage });
    await expect.poll(() => members.every(({ requests }) => requests > 1)).toBe(true);
    const { findings, unseen } = await reportAsJson([daemon.url]);
    expect(findings).toMatchObject([{ level: 'warning', code: 'no_overlap' }]);
    expect(unseen[0]).toContain('is empty or cannot be read');
  });

  test.each([
    ['--since=60', '--since: expected an age'],
    ['--until=2026-03-01T14:00:00', '--until: expected an age such as 1h, or a time with its zone'],
    ['--prometheus=prometheus:9090', '--prometheus: expected a URL'],
    ['--group-by=cluster,instance', '--group-by: expected names of labels'],
    ['--cert-file=c', '--cert-file and --key-file go together'],
  ])('refuses %s', async (flag, words) => {
    expect(await skewwatch(['report', scratchFolder(), flag])).toMatchObject({
      code: 2,
      output: expect.stringContaining(words),
    });
  });
});
