import { sqlElection } from '../sql/election.js';
import { sqlStore } from '../sql/store.js';
import type { System } from '../system.js';
import { postgresDialect } from './dialect.js';

export const postgres: System = { election: sqlElection(postgresDialect), store: sqlStore(postgresDialect) };
