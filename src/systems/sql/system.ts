import type { System } from '../system.js';
import type { Dialect } from './dialect.js';
import { sqlElection } from './election.js';
import { sqlStore } from './store.js';
import { sqlTtl } from './ttl.js';

export const sqlSystem = (dialect: Dialect): System => ({
  election: sqlElection(dialect),
  store: sqlStore(dialect),
  ttl: sqlTtl(dialect),
});
