interface Lifecycle<Wanted, Running> {
  /** Whether the running one still serves. It may take in small changes here. */
  keep(running: Running, wanted: Wanted): boolean;
  start(wanted: Wanted): Running;
  stop(running: Running): void;
}

/**
 * Brings what runs in step with a list from config or discovery, by name. An unchanged entry is left alone, so it keeps
 * all that is known of it. Of two entries with one name, the later wins.
 */
export function syncByName<Wanted extends { name: string }, Running>(
  running: Map<string, Running>,
  list: readonly Wanted[],
  { keep, start, stop }: Lifecycle<Wanted, Running>,
): void {
  const wanted = new Map(list.map((entry) => [entry.name, entry]));
  for (const [name, each] of running) {
    const entry = wanted.get(name);
    if (entry && keep(each, entry)) continue;
    running.delete(name);
    stop(each);
  }
  for (const [name, entry] of wanted) running.getOrInsertComputed(name, () => start(entry));
}
