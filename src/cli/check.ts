import { Command } from 'commander';

export const checkCommand = new Command('check').description('Probe everything once and print a diagnosis');
