import { ruleArea } from '../core/rule.ts';
import { thresholds as limits } from '../findings/thresholds.ts';
import { verdictMetrics } from '../fleet/metrics.ts';

export const leaderRules = ruleArea({
  thresholds: {
    split_brain_hold: {
      default: limits.overlapHold,
      unit: 'seconds',
      help: 'How long MultipleLeaders, StaleLeader and TermWentBackward stay after the last evidence.',
    },
  },
  groups: ({ series, scoped, thresholds }) => [
    {
      name: 'skewwatch-elections',
      rules: [
        {
          alert: 'MultipleLeaders',
          expr: `bottomk by (${scoped('election', 'overlap')}) (1, ${series(verdictMetrics.overlapAge)}) < ${thresholds.split_brain_hold}`,
          severity: 'critical',
          summary: 'Two members of an election provably led at the same time.',
          description: '{{ $labels.text }}',
          action: '',
          dashboard: 'leaders',
        },
      ],
    },
  ],
});
