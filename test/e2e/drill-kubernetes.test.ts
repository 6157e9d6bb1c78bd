import { expect, test } from 'vitest';
import { runDrill } from '../rig/drill.ts';
import { controlPlane, startKubernetes } from '../rig/kubernetes.ts';
import { freePort } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

describeWith(controlPlane, 'skewwatch drill on two kube-schedulers', () => {
  test('a leader that is paused past its Lease wakes up still leading', async () => {
    const cluster = await startKubernetes();
    const [server] = controlPlane;
    const schedulers = [
      { name: 'a', port: await freePort() },
      { name: 'b', port: await freePort() },
    ];
    const election = {
      name: 'kube-scheduler',
      kind: 'metric',
      metric: 'leader_election_master_status{name="kube-scheduler"}',
      tls: { insecure_skip_verify: true },
      members: schedulers.map(({ name, port }) => ({ name, url: `https://127.0.0.1:${port}/metrics` })),
    };
    const members = schedulers.map(({ name, port }) => ({
      name,
      command: [
        server.bin('kube-scheduler'),
        `--kubeconfig=${cluster.adminKubeconfig}`,
        '--master=https://{store}',
        '--authorization-always-allow-paths=/metrics',
        '--leader-elect-lease-duration=8s',
        '--leader-elect-renew-deadline=6s',
        '--bind-address=127.0.0.1',
        `--secure-port=${port}`,
      ],
    }));
    const drill = { lease: '8s', store: `127.0.0.1:${cluster.port}`, members };
    const run = await runDrill({ elections: [election], drill }, '--fault=pause=16s');
    expect(run.code, run.output).toBe(1);
    expect(run.findings).toMatchObject([{ headline: 'A pause of 16 s gives two leaders.' }]);
    expect(run.trials).toMatchObject([{ overlaps: [{ stale: run.trials[0].leader }] }]);
  });
});
