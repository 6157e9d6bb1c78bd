import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Target } from '../access.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { text } from '../fields.ts';
import { expectStatus } from '../http/client.ts';
import { httpClaim } from '../http/election.ts';
import { parseSelector, selectValue } from './selector.ts';

export const selectorField = text.refine((source) => {
  try {
    return Boolean(parseSelector(source));
  } catch {
    return false;
  }
}, 'expected a series selector such as leader_status{name="billing"}');

const REQUEST = { headers: { accept: 'text/plain;version=0.0.4' }, maxBytes: limits.largeReplyBytes };

/** A member whose claim is a 0/1 gauge in its own exposition. */
export function metricClaim(target: Target, metric: string, termMetric?: string): ClaimSource {
  const claim = parseSelector(metric);
  const termSelector = termMetric === undefined ? undefined : parseSelector(termMetric);
  return httpClaim(target, REQUEST, (reply) => {
    const { chunks } = expectStatus(reply);
    const value = selectValue(chunks, claim);
    if (value !== 0 && value !== 1)
      throw new ProbeError('malformed', `${claim.name} is neither 0 nor 1; check the selector`);
    const term = termSelector && selectValue(chunks, termSelector);
    return { leader: value === 1, term: Number.isFinite(term) ? term : undefined };
  });
}

export const metricElection = electionKind({
  fields: { metric: selectorField, term_metric: selectorField.optional() },
  schemes: ['http', 'https'],
  interval: 1,
  fenced: false,
  largeReplies: true,
  connect: (member) => metricClaim(member, member.metric, member.term_metric),
});
