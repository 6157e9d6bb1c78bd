import { controlPlane, startKubernetes, startSchedulers } from '../test/rig/kubernetes.ts';
import { scratchFile } from '../test/rig/processes.ts';
import { measureLoad } from './load.ts';

export const needs = controlPlane;

export async function run() {
  const cluster = await startKubernetes();
  const { schedulers, election, account } = await startSchedulers(cluster, ['cp-1']);
  const kubeconfig_file = scratchFile('kubeconfig', cluster.kubeconfigText({ token: account.token }));
  const watched = {
    ...election,
    api: { kubeconfig_file },
    pods: { selector: election.pods.selector, port: 'https' },
    bearer_token_file: scratchFile('token', account.token),
  };
  return [
    await measureLoad('kube-apiserver', cluster.pid, { elections: [watched] }),
    await measureLoad('kube-scheduler', schedulers[0].pid, { elections: [watched] }),
  ];
}
