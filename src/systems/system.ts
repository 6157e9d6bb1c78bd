import type { ElectionKind, StoreKind } from './election-kind.ts';
import type { TtlKind } from './ttl-kind.ts';

/** What one outside system offers. It loads its driver on first use. */
export interface System {
  election?: ElectionKind;
  store?: StoreKind;
  ttl?: TtlKind;
}
