import { beforeAll, expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { example } from '../rig/example.ts';
import { prometheus } from '../rig/prometheus.ts';
import { withSecondAddress } from '../rig/proxy.ts';
import { expectOneServer, expectPage, watchCluster } from '../rig/quorum.ts';
import { describeWith } from '../rig/suite.ts';
import { startVaultCluster, vault, vaultApi } from '../rig/vault.ts';

describeWith([vault, prometheus, openssl], 'a Vault cluster', () => {
  let tls;
  let nodes;
  let cluster;

  beforeAll(async () => {
    const ca = certificateAuthority();
    tls = { ca_file: ca.ca_file, ...ca.issue() };
    nodes = await startVaultCluster(3, tls);
    cluster = await watchCluster(example('vault', nodes, tls), nodes);
  });

  test('is silent through a step-down', async () => {
    const old = await cluster.leader();
    await vaultApi(old, 'PUT', 'step-down');
    const next = await cluster.leader({ not: old });
    expect(await cluster.value('member_write_position', next)).toBeGreaterThan(0);
    expect(Math.abs(await cluster.value('member_clock_offset_seconds', old))).toBeLessThan(2);
    await cluster.expectSilence();
  });

  test('counts two addresses of the active node once', async () => {
    await expectOneServer(example('vault', await withSecondAddress(await cluster.leader()), tls));
  });

  test('pages beside a node that was initialised alone', async () => {
    const [stray] = await startVaultCluster(1, tls, 'stray');
    await expectPage(example('vault', [...nodes, stray], tls));
    await stray.stop();
  });

  test('pages when sealed nodes cost it the quorum', async () => {
    const first = await cluster.leader();
    await vaultApi(first, 'PUT', 'seal');
    const second = await cluster.leader({ not: first });
    await vaultApi(second, 'PUT', 'seal');
    await expect.poll(() => Promise.all(nodes.map((node) => cluster.value('is_leader', node)))).toEqual([0, 0, 0]);
    await cluster.fires('NoLeader');
    await Promise.all([first.unseal(), second.unseal()]);
  });

  // Vault 2.0.1 has been seen to wake as a Raft follower and stay active.
  test('reports a paused active node, and pages if it stays active on waking', async () => {
    const paused = await cluster.pauseLeader();
    await cluster.expectSilence();
    paused.signal('SIGCONT');
    const resigned = async () => (await cluster.value('is_leader', paused)) === 0;
    await expect.poll(async () => (await resigned()) || (await cluster.pages()).length > 0).toBe(true);
  });
});
