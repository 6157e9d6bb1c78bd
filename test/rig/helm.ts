import { fileURLToPath } from 'node:url';
import { parseAllDocuments, stringify } from 'yaml';
import { conda } from './packages.ts';
import { scratchFile, scratchFolder, start } from './processes.ts';

export const helm = conda('kubernetes-helm');

export const chart = fileURLToPath(new URL('../../deploy/helm/skewwatch', import.meta.url));

/** Runs helm with these values and an image name. Returns what it printed, or throws its complaint. */
export async function runHelm(args, values = {}, kubeconfig = '/dev/null') {
  const file = scratchFile('values.yml', stringify({ image: { repository: 'registry.test/skewwatch' }, ...values }));
  const run = start(helm.bin('helm'), [...args, `--values=${file}`], {
    env: { HOME: scratchFolder(), KUBECONFIG: kubeconfig },
  });
  const printed = [];
  run.child.stdout.on('data', (chunk) => printed.push(chunk));
  if ((await run.exited) !== 0) throw new Error(run.output());
  return Buffer.concat(printed).toString();
}

export const render = async (values = {}, folder = chart) =>
  parseAllDocuments(await runHelm(['template', 'skewwatch', folder], values)).flatMap((page) => page.toJS() ?? []);
