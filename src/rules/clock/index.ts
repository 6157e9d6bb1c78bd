import { ruleArea } from '../rule.js';
import { thresholds } from './common.js';
import { eventAlerts } from './event-alerts.js';
import { eventRules } from './events.js';
import { fleetAlerts, hostAlerts } from './state-alerts.js';

export const clockRules = ruleArea({
  thresholds,
  groups: (context) => [
    { name: 'skewwatch-clock-events', rules: [...eventRules(context), ...eventAlerts(context)] },
    { name: 'skewwatch-clock-state', rules: [...hostAlerts(context), ...fleetAlerts(context)] },
  ],
});
