import { byOurHost, HOST, promDuration, type Rule, type RuleContext } from '../../core/rule.ts';
import { leaderMetrics } from '../metrics.ts';
import { evidence } from '../trackers/evidence.ts';
import { current, labelled, mark, part, recorded, TO_DAEMON } from './names.ts';
import { pageText } from './page-text.ts';

const { provenUntil, proofNews, proofParty, proofStale, reportedEnd, reportNews, overlap, overlapEnd, party } =
  recorded;

/** Outlives the evidence, so that one overlap is news only once. */
const MEMORY = promDuration(evidence.life + 300);

/** Turns both proofs, the rules' and a daemon's own, into one page that is held from the last new evidence. */
export function pageRules(context: RuleContext<'split_brain_hold'>): Rule[] {
  const { series, scoped, thresholds } = context;
  const election = scoped('election');
  const ranked = scoped('election', 'rank');
  const parties = scoped('election', 'member', 'host');
  const held = `last_over_time(${overlap}[${promDuration(thresholds.split_brain_hold)}])`;
  const boot = `(${part(recorded.scrape, 'lo')} or ${part(recorded.anchor, 'lo')})`;
  const provenFrom = `max by (${ranked}) (0 * ${current(recorded.pair)} + ignoring (rank) group_left () ${recorded.contestStart})`;
  const partyTerm = `(${recorded.term} and ignoring (rank, fenced) ${proofParty})`;
  const freshReport = `(${series(leaderMetrics.overlapEnd)} >= on (${scoped('election', 'epoch')}) group_left () ${reportNews})`;
  return [
    {
      record: proofNews,
      expr: `${provenUntil} unless on (${election})
        max by (${election}) (${provenUntil}) <= max by (${election}) (max_over_time(${provenUntil}[${MEMORY}] offset 1ms))`,
    },
    {
      record: proofParty,
      expr: `0 * ((${current(recorded.pair)} or ${current(recorded.rival)} >= on (${ranked}) group_left () ${provenFrom}) and on (${ranked}) ${proofNews})
        + ignoring (rank, mark) group_left () ((${mark('since')} and on (${election}) ${proofNews}) + ${TO_DAEMON} ${boot})`,
    },
    // The one that the store disowned, or else that has the older term, or else that claimed first.
    {
      record: proofStale,
      expr: `min by (${parties}) (${byOurHost(`bottomk by (${election}) (1,
        ${proofParty} and on (${scoped('election', 'member')}) ${series(leaderMetrics.staleAge)} < ${thresholds.split_brain_hold}
        or on (${election}) ${proofParty} and ignoring (rank, fenced) (${partyTerm} < on (${election}) group_left () max by (${election}) ${partyTerm})
        or on (${election}) ${proofParty}
        )`)})`,
    },
    { record: reportedEnd, expr: `max by (${scoped('election', 'epoch')}) (${series(leaderMetrics.overlapEnd)})` },
    {
      record: reportNews,
      expr: `${reportedEnd} unless ${reportedEnd} == last_over_time(${reportedEnd}[${MEMORY}] offset 1ms)`,
    },
    {
      record: overlap,
      expr: `max by (${election}) (${series(leaderMetrics.overlap)} and ignoring (epoch) ${freshReport})
        or max by (${election}) (clamp_min(${proofNews} - ${provenFrom}, 0))`,
    },
    {
      record: overlapEnd,
      expr: `max by (${election}) (${freshReport} + ${TO_DAEMON} ${boot}) or max by (${election}) (${proofNews})`,
    },
    {
      record: party,
      expr: `min by (${parties}, party) (
        (${byOurHost(series(leaderMetrics.overlapParty))} and ignoring (member, ${HOST}, party) ${freshReport}) + ${TO_DAEMON} ${boot}
        )
        or on (${election}) (
        ${labelled(proofStale, 'party', 'stale')}
        or on (${scoped('election', 'member')}) ${labelled(`min by (${parties}) (${byOurHost(proofParty)})`, 'party', 'successor')}
        )
        or on (${election}) ${party} and on (${election}) ${held}`,
    },
    {
      alert: 'MultipleLeaders',
      expr: held,
      severity: 'critical',
      summary: 'Two members of an election provably led at the same time.',
      ...pageText(context),
      action: 'If it is still going on, stop or fence the stale member; then run `skewwatch report` for this election.',
      dashboard: 'leaders',
    },
  ];
}
