import { sqlSystem } from '../sql/system.ts';
import { postgresDialect } from './dialect.ts';

export const postgres = sqlSystem(postgresDialect);
