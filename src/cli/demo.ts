import { Command } from 'commander';

export const demoCommand = new Command('demo').description('Replay a lease incident and a token incident');
