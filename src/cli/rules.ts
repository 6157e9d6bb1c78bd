import { Command } from 'commander';

export const rulesCommand = new Command('rules').description(
  'Print the Prometheus rules with your thresholds and labels',
);
