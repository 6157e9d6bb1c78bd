import { text } from '../fields.ts';

/** It is written into statements without quotes, as the lock libraries write it, so the server folds its case alike. */
export const tableName = text.regex(
  /^[A-Za-z_]\w{0,63}(\.[A-Za-z_]\w{0,63})?$/,
  'expected table or schema.table, in letters, digits and underscores',
);
