import { ruleArea } from '../rule.js';

export const ttlRules = ruleArea({ thresholds: {}, groups: () => [] });
