import { Command } from 'commander';

export const reportCommand = new Command('report').description('Merge journals into an incident report');
