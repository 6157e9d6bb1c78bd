import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Target } from '../access.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { text } from '../fields.ts';
import { expectStatus } from '../http/client.ts';
import { httpClaim } from '../http/election.ts';
import { ExpositionReader, needsQuotes } from './exposition-reader.ts';
import { parseSelector } from './selector.ts';

export const selectorField = text.superRefine((source, context) => {
  try {
    parseSelector(source);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    context.addIssue({ code: 'custom', message: error.message });
  }
});

const TEXT_FORMAT = 'text/plain;version=0.0.4';
/** Unless it is asked for this, an exporter writes `my.metric` as `my_metric`. */
const TEXT_FORMAT_WITH_QUOTED_NAMES = 'text/plain;version=1.0.0;escaping=allow-utf-8';

/** A member whose claim is a 0/1 gauge in its own exposition. */
export function metricClaim(target: Target, metric: string, termMetric?: string): ClaimSource {
  const claim = parseSelector(metric);
  const termSelector = termMetric === undefined ? undefined : parseSelector(termMetric);
  const selectors = termSelector ? [claim, termSelector] : [claim];
  const names = selectors.flatMap(({ name, matchers }) => [name, ...matchers.map(({ label }) => label)]);
  const accept = names.some(needsQuotes) ? TEXT_FORMAT_WITH_QUOTED_NAMES : TEXT_FORMAT;
  const reader = new ExpositionReader(selectors);
  return httpClaim(target, { headers: { accept }, maxBytes: limits.largeReplyBytes, reader }, (reply) => {
    expectStatus(reply);
    const value = reader.value(claim);
    if (value !== 0 && value !== 1)
      throw new ProbeError('malformed', `${claim.name} is neither 0 nor 1; check the selector`);
    const term = termSelector && reader.value(termSelector);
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
