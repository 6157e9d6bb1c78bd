import { ruleArea } from '../rule.js';

export const leaderRules = ruleArea({ thresholds: {}, groups: () => [] });
