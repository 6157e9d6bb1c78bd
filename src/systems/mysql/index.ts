import { sqlSystem } from '../sql/system.ts';
import { mysqlDialect } from './dialect.ts';

export const mysql = sqlSystem(mysqlDialect);
