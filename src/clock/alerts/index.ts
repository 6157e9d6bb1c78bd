import { ruleArea } from '../../core/rule.ts';
import { thresholds } from './common.ts';
import { eventAlerts } from './event-alerts.ts';
import { eventRules } from './events.ts';
import { fleetAlerts, hostAlerts } from './state-alerts.ts';

export const clockRules = ruleArea({
  thresholds,
  groups: (context) => [
    { name: 'skewwatch-clock-events', rules: [...eventRules(context), ...eventAlerts(context)] },
    { name: 'skewwatch-clock-state', rules: [...hostAlerts(context), ...fleetAlerts(context)] },
  ],
});
