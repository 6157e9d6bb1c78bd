import type { ElectionConfig } from '../../config/election.js';
import type { ElectionStatus } from '../../model/leader.js';
import type { Context, ReloadableWatcher } from '../context.js';

export function watchElection(
  _config: ElectionConfig,
  _context: Context,
): ReloadableWatcher<ElectionConfig, ElectionStatus[]> {
  return { collect() {}, status: () => [], reconfigure: () => false, stop() {} };
}
