import type { z } from 'zod';
import { limits } from '../../core/limits.ts';
import { ProbeError } from '../../core/probe.ts';
import { MISREAD } from '../../election/model.ts';
import { type ClaimSource, electionKind } from '../election-kind.ts';
import { text } from '../fields.ts';
import { expectStatus } from '../http/client.ts';
import { absentField, type HttpMember, httpClaim } from '../http/member.ts';
import { splitComparison } from './comparison.ts';
import { ExpositionReader, needsQuotes } from './exposition-reader.ts';
import { parseSelector } from './selector.ts';

const holdingSelector = (selectorIn: (source: string) => string) =>
  text.superRefine((source, context) => {
    try {
      parseSelector(selectorIn(source));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      context.addIssue({ code: 'custom', message: error.message });
    }
  });

/** A selector, alone or compared with a number. */
export const claimField = holdingSelector((source) => splitComparison(source).selector);

const TEXT_FORMAT = 'text/plain;version=0.0.4';
/** Unless it is asked for this, an exporter writes `my.metric` as `my_metric`. */
const TEXT_FORMAT_WITH_QUOTED_NAMES = 'text/plain;version=1.0.0;escaping=allow-utf-8';

interface MetricMember extends HttpMember {
  metric: string;
  term_metric?: string;
  absent?: z.infer<typeof absentField>;
}

/** A member whose claim is a gauge in its own exposition. */
export function metricClaim(member: MetricMember): ClaimSource {
  const { selector, holds } = splitComparison(member.metric);
  const claim = parseSelector(selector);
  const termSelector = member.term_metric === undefined ? undefined : parseSelector(member.term_metric);
  const selectors = termSelector ? [claim, termSelector] : [claim];
  const names = selectors.flatMap(({ name, matchers }) => [name, ...matchers.map(({ label }) => label)]);
  const accept = names.some(needsQuotes) ? TEXT_FORMAT_WITH_QUOTED_NAMES : TEXT_FORMAT;
  const reader = new ExpositionReader(selectors);

  function leads(value: number): boolean {
    if (Number.isNaN(value)) throw new ProbeError('malformed', `${claim.name} is NaN; check the exporter`);
    if (holds) return holds(value);
    if (value === 0 || value === 1) return value === 1;
    const advice = `say which value means leader, as in metric: '${claim.name} == 2'`;
    throw new ProbeError(MISREAD, `a member's ${claim.name} is neither 0 nor 1, so 1 may not mean leader; ${advice}`);
  }

  return httpClaim(member, { headers: { accept }, maxBytes: limits.largeReplyBytes, reader }, (reply) => {
    const { headers } = expectStatus(reply);
    const lacks = (wanted: typeof claim) => member.absent === 'follower' && reader.values(wanted).length === 0;
    if (lacks(claim) && /html|json/.test(String(headers['content-type'])))
      throw new ProbeError('malformed', 'the reply is a page or JSON, and no exposition; check the URL');
    if (lacks(claim)) return { leader: false };
    const leader = leads(reader.value(claim));
    const term = termSelector && (leader || !lacks(termSelector)) ? reader.value(termSelector) : undefined;
    return { leader, term: Number.isFinite(term) ? term : undefined };
  });
}

export const metricElection = electionKind({
  fields: {
    metric: claimField,
    term_metric: holdingSelector((source) => source).optional(),
    absent: absentField.optional(),
  },
  schemes: ['http', 'https'],
  interval: 1,
  fenced: false,
  connect: metricClaim,
});
