import { ruleArea } from '../../core/rule.ts';
import { evidence } from '../trackers/evidence.ts';
import { healthRules } from './health.ts';
import { pageRules } from './page.ts';
import { placementRules } from './placement.ts';
import { proofRules } from './proof.ts';
import { termAlerts } from './terms.ts';
import { visibilityRules } from './visibility.ts';

const seconds = (value: number, help: string) => ({ default: value, unit: 'seconds' as const, help });

export const leaderRules = ruleArea({
  thresholds: {
    split_brain_hold: seconds(
      900,
      'How long MultipleLeaders, StaleLeader and TermWentBackward stay after the last evidence.',
    ),
    lasting_split: seconds(
      90,
      "How long a split must last to page with no scrape bracket, as over OTLP. Keep it above the skew between the senders' clocks.",
    ),
    superseded_for: seconds(30, 'How long a fenced leader of an older term may linger.'),
    no_leader_for: seconds(120, 'How long an election may be without a known leader.'),
    leader_unreachable_for: seconds(120, 'How long a former leader may be silent while another leads.'),
    underwatched_for: seconds(300, 'How long too few members may be visible.'),
    store_conflict_for: seconds(30, 'How long a store may name several holders.'),
    flapping_takeovers: {
      default: evidence.handovers,
      unit: 'number',
      help: 'How many takeovers in 10 minutes are not yet flapping.',
    },
    lease_margin_share: { default: 0.75, unit: 'number', help: 'The share of `lease_margin` that clock skew may use.' },
  },
  groups: (context) => [
    {
      name: 'skewwatch-proof',
      rules: [...placementRules(context), ...proofRules(context), ...pageRules(context), ...termAlerts(context)],
    },
    { name: 'skewwatch-elections', rules: [...visibilityRules(context), ...healthRules(context)] },
  ],
});
