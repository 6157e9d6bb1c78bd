import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import { about } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import type { ClockStatus } from './model.ts';

const found = about('clock');

function judgeOffset(offset: Duration, bound: Duration): Finding | undefined {
  const size = Math.abs(offset);
  if (size - bound > thresholds.clockOffset) {
    const message = `this host is ${formatDuration(size)} ${offset > 0 ? 'behind' : 'ahead'}; mend its time daemon, and move leaders off it before the clock is stepped`;
    return found('critical', 'offset', message);
  }
  if (size + bound <= thresholds.clockOffset) return undefined;
  return found('unknown', 'wide_bound', `the offset is known only within ${formatDuration(bound)}; use nearer sources`);
}

export function* clockFindings({ offset, errorBound = 0, sources, synchronised }: ClockStatus): Generator<Finding> {
  const wrong = offset === undefined ? undefined : judgeOffset(offset, errorBound);
  if (wrong) yield wrong;
  if (sources.length === 0) {
    yield found('ok', 'no_source', 'its offset was not measured; run a time daemon, or set clock.ntp_servers');
  } else if (offset === undefined) {
    const why = sources.some(({ excluded }) => excluded === 'no_majority')
      ? 'its sources disagree, with no majority; compare them, and add a third'
      : 'no source gave a measurement; mend one, or add clock.ntp_servers';
    yield found('unknown', 'no_offset', why);
  }
  for (const { source, excluded, timeDaemon } of sources) {
    if (excluded !== 'falseticker') continue;
    const level = timeDaemon ? 'critical' : 'ok';
    yield about(`clock source ${source}`)(level, excluded, 'it disagrees with the majority; check what it follows');
  }
  if (synchronised === false) {
    // The kernel's flag alone proves little: a hypervisor can keep the clock right without clearing it.
    const level = sources.some(({ timeDaemon }) => timeDaemon) ? 'critical' : 'ok';
    yield found(
      level,
      'unsynchronised',
      'no time daemon keeps it to a reference; check that one runs and reaches its servers',
    );
  }
}
