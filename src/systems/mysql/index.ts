import { sqlElection } from '../sql/election.js';
import { sqlStore } from '../sql/store.js';
import type { System } from '../system.js';
import { mysqlDialect } from './dialect.js';

export const mysql: System = { election: sqlElection(mysqlDialect), store: sqlStore(mysqlDialect) };
