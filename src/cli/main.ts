#!/usr/bin/env node
import { Command } from 'commander';
import { version } from '../daemon/process.js';
import { UserError } from '../model/user-error.js';
import { checkCommand } from './check.js';
import { demoCommand } from './demo.js';
import { reportCommand } from './report.js';
import { rulesCommand } from './rules.js';
import { serveCommand } from './serve.js';

// Each command imports its own code when it runs, so that the daemon carries none of the others.
const program = new Command('skewwatch')
  .description('Shows clock steps, split brains and TTL-expiry skew to Prometheus.')
  .version(version, '--version')
  .addCommand(serveCommand, { isDefault: true })
  .addCommand(checkCommand)
  .addCommand(demoCommand)
  .addCommand(reportCommand)
  .addCommand(rulesCommand);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(error.message);
  process.exit(2);
}
