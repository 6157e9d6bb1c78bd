import { middle } from '../core/bracket.ts';
import { formatDuration } from '../core/duration.ts';
import { about, unsettled } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { atLeast } from '../findings/words.ts';
import type { TtlMemberStatus, TtlStatus } from './model.ts';

/** What a member does wrong, by whichever measurement shows more of it. */
function violationOf(
  member: TtlMemberStatus,
  { clockRemedy = 'compare the clocks and time zones' }: TtlStatus,
): string {
  const { direction, predicted, predictedDirection, observed, overdue = 0 } = member;
  const byClock = predicted && predictedDirection === direction ? Math.abs(middle(predicted)) : 0;
  const byCanary = direction === 'late' ? Math.max(overdue, observed?.lo ?? 0) : -(observed?.hi ?? 0);
  if (byClock > 0 && byClock >= byCanary)
    return `by its clock, records expire ${formatDuration(byClock)} ${direction}, which breaks the contract; ${clockRemedy}`;
  const least = atLeast({ lo: byCanary, hi: Infinity });
  if (direction === 'late')
    return `it served a canary at least ${least} past its deadline, which breaks the contract; check its clock and its replication link`;
  const fault = byCanary > 0 ? `expired a canary at least ${least} early` : 'refuses fresh canaries';
  return `it ${fault}, which breaks the contract; ${clockRemedy}`;
}

/** `failing` holds the targets whose failed probes are reported already. */
export function* ttlFindings(store: TtlStatus, failing: ReadonlySet<string>): Generator<Finding> {
  if (store.members.length === 0 && !failing.has(store.name)) {
    yield about(`ttl ${store.name}`)('unknown', 'no_members', 'discovery found no member; check its settings');
  }
  if (store.predicts === false && !store.canaries) {
    const message =
      'only a canary can measure it, and none is written here; check a daemon that has `canary` set, by its URL';
    yield about(`ttl ${store.name}`)('ok', 'needs_canary', message);
    return;
  }
  for (const member of store.members) {
    const { name, predicted, verdict, direction, inconclusive } = member;
    const target = `${store.name}/${name}`;
    const found = about(`ttl ${target}`);
    const unknown = (code: string, message: string) => unsettled(found('unknown', code, message));
    if (verdict === 'violated') yield found('critical', `expires_${direction}`, violationOf(member, store));
    else if (failing.has(target) && !predicted) continue;
    else if (!predicted && store.predicts !== false)
      yield unknown(
        'no_prediction',
        'no clock that sets its deadlines was read; check that its primary or issuer is listed and answers',
      );
    else if (verdict === 'met') continue;
    else if (inconclusive)
      yield unknown(
        'inconclusive',
        `its last canary told nothing (${inconclusive}); if that lasts, see the runbook TTLMeasurementBlind`,
      );
    else if (!predicted && !member.observed)
      yield unknown('no_canary_yet', 'no canary has ended on it yet; check again in a minute');
    else
      yield unknown(
        'near_limit',
        `its skew cannot be told from the contract's limit${store.canaries ? '' : '; a canary measures more finely'}`,
      );
  }
}
