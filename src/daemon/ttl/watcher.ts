import type { TtlConfig } from '../../config/ttl.js';
import type { TtlStatus } from '../../model/ttl.js';
import type { Context, ReloadableWatcher } from '../context.js';

export function watchTtl({ name, kind }: TtlConfig, _context: Context): ReloadableWatcher<TtlConfig, TtlStatus> {
  return { collect() {}, status: () => ({ name, kind, members: [] }), reconfigure: () => false, stop() {} };
}
