import { ruleArea } from '../rule.js';

export const daemonRules = ruleArea({ thresholds: {}, groups: () => [] });
