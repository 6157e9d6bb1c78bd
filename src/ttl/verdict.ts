import { middle } from '../core/bracket.ts';
import { formatDuration } from '../core/duration.ts';
import { about, unsettled } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import type { TtlStatus } from './model.ts';

/** `failing` holds the targets whose failed probes are reported already. */
export function* ttlFindings(store: TtlStatus, failing: ReadonlySet<string>): Generator<Finding> {
  if (store.members.length === 0 && !failing.has(store.name)) {
    yield about(`ttl ${store.name}`)('unknown', 'no_members', 'discovery found no member; check its settings');
  }
  if (store.predicts === false) {
    const message = "only a canary can measure it, and check writes none; see the daemon's observed skew";
    yield about(`ttl ${store.name}`)('ok', 'needs_canary', message);
    return;
  }
  for (const { name, predicted, verdict, direction } of store.members) {
    const target = `${store.name}/${name}`;
    const found = about(`ttl ${target}`);
    if (predicted && verdict === 'violated') {
      const remedy = store.clockRemedy ?? 'compare the clocks and time zones';
      const message = `by its clock, records expire ${formatDuration(Math.abs(middle(predicted)))} ${direction}, which breaks the contract; ${remedy}`;
      yield found('critical', `expires_${direction}`, message);
    } else if (predicted && verdict === 'unknown') {
      yield unsettled(
        found(
          'unknown',
          'near_limit',
          "its skew cannot be told from the contract's limit; a canary measures more finely",
        ),
      );
    } else if (!predicted && !failing.has(target)) {
      yield unsettled(
        found(
          'unknown',
          'no_prediction',
          'no clock that sets its deadlines was read; check that its primary or issuer is listed and answers',
        ),
      );
    }
  }
}
