import { sqlSystem } from '../sql/system.js';
import { postgresDialect } from './dialect.js';

export const postgres = sqlSystem(postgresDialect);
