import { ruleArea } from '../rule.js';

export const clockRules = ruleArea({ thresholds: {}, groups: () => [] });
