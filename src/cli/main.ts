#!/usr/bin/env node
import { Command } from 'commander';
import { UserError } from '../core/user-error.ts';
import { version } from '../daemon/process.ts';
import { checkCommand } from './check.ts';
import { demoCommand } from './demo.ts';
import { drillCommand } from './drill.ts';
import { reportCommand } from './report.ts';
import { rulesCommand } from './rules.ts';
import { serveCommand } from './serve.ts';

// Each command imports its own code when it runs, so that the daemon carries none of the others.
const program = new Command('skewwatch')
  .description('Shows clock steps, split brains and TTL-expiry skew to Prometheus.')
  .version(version, '--version')
  .addCommand(serveCommand, { isDefault: true })
  .addCommand(checkCommand)
  .addCommand(demoCommand)
  .addCommand(drillCommand)
  .addCommand(reportCommand)
  .addCommand(rulesCommand);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(error.message);
  process.exit(2);
}
