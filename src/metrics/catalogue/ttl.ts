import { gauge } from '../metric.js';

const MEMBER = ['store', 'member'] as const;

export const ttlMetrics = {
  predictedSkew: gauge(
    'skewwatch_ttl_predicted_skew_seconds',
    MEMBER,
    "The deadline-setter's clock minus the member's. Positive means that it expires late.",
  ),
  observedSkew: gauge(
    'skewwatch_ttl_observed_skew_seconds',
    MEMBER,
    'When the member stopped serving the last canary minus when it was promised to. Positive is late.',
  ),
};
