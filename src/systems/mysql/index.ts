import { sqlSystem } from '../sql/system.js';
import { mysqlDialect } from './dialect.js';

export const mysql = sqlSystem(mysqlDialect);
