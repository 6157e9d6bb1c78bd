import type { System } from '../system.ts';
import type { Dialect } from './dialect.ts';
import { sqlElection } from './election.ts';
import { sqlStore } from './store.ts';
import { sqlTtl } from './ttl.ts';

export const sqlSystem = (dialect: Dialect): System => ({
  election: sqlElection(dialect),
  store: sqlStore(dialect),
  ttl: sqlTtl(dialect),
});
