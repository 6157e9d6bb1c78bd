import type { ElectionKind, StoreKind } from './election-kind.js';
import type { TtlKind } from './ttl-kind.js';

/** What one outside system offers. It loads its driver on first use. */
export interface System {
  election?: ElectionKind;
  store?: StoreKind;
  ttl?: TtlKind;
}
