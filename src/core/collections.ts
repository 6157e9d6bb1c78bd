/** The index of the first item that is `past`, in a list where all after it are too. */
export function firstWhere<Item>(items: readonly Item[], past: (item: Item) => boolean): number {
  let [lo, hi] = [0, items.length];
  while (lo < hi) {
    const mid = (lo + hi) >>> 1;
    if (past(items[mid] as Item)) hi = mid;
    else lo = mid + 1;
  }
  return lo;
}

/** Of equals, the last. */
export const largest = <Item>(items: readonly Item[], size: (item: Item) => number): Item | undefined =>
  items.reduce<Item | undefined>(
    (best, item) => (best === undefined || size(item) >= size(best) ? item : best),
    undefined,
  );
