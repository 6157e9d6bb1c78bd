import { Command, Option } from 'commander';
import { KEPT_LABELS } from '../core/routing.ts';
import type { RulesFlags } from './rules/print.ts';

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

export const rulesCommand = new Command('rules')
  .description('Print the Prometheus rules with your thresholds and labels')
  .option('--set <name=value>', 'change a threshold, such as no_leader_for=5m; repeatable', collect)
  .option('--selector <matchers>', 'label matchers for the targets that run skewwatch, such as job="skewwatch"')
  .option('--group-by <labels>', 'the labels that tell one cluster from another, comma-separated (default: cluster)')
  .option(
    '--alert-labels <labels>',
    `names in an election's "labels" to keep on its alerts, besides ${KEPT_LABELS.join(', ')}`,
  )
  .option('--runbook-url <url>', 'where people reach the runbooks, which a daemon serves at /runbooks')
  .option('--grafana-url <url>', 'where your Grafana is')
  .addOption(
    new Option('--format <format>', 'a rule file, or a PrometheusRule')
      .choices(['rules', 'prometheusrule'])
      .default('rules'),
  )
  .option('--name <name>', "the PrometheusRule's name", 'skewwatch')
  .option('--namespace <namespace>', "the PrometheusRule's namespace")
  .option('--label <name=value>', 'a label on the PrometheusRule, such as release=prometheus; repeatable', collect)
  .option('--list', 'list the thresholds instead')
  .action(async (flags: RulesFlags) => {
    const { printRules } = await import('./rules/print.ts');
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      // The reader, such as head, has seen enough.
      if (error.code !== 'EPIPE') throw error;
    });
    process.stdout.write(printRules(flags));
  });
