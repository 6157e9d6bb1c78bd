import type { ReloadableWatcher } from '../core/context.ts';
import { inSlices } from '../core/slices.ts';

/** The watchers for one list in the config, kept in step with it by name. */
export class WatcherSet<Config extends { name: string }, Status> {
  readonly #watchers = new Map<string, ReloadableWatcher<Config, Status>>();
  #watch?: (config: Config) => ReloadableWatcher<Config, Status>;
  readonly #load: () => Promise<(config: Config) => ReloadableWatcher<Config, Status>>;

  /** `load` is called only when the list has entries, so that an unused part costs no memory. */
  constructor(load: () => Promise<(config: Config) => ReloadableWatcher<Config, Status>>) {
    this.#load = load;
  }

  get all(): ReloadableWatcher<Config, Status>[] {
    return [...this.#watchers.values()];
  }

  async apply(configs: readonly Config[]): Promise<void> {
    const wanted = new Map(configs.map((config) => [config.name, config]));
    const stopping = [];
    for await (const [name, watcher] of inSlices(this.#watchers)) {
      const config = wanted.get(name);
      if (config && watcher.reconfigure(config)) continue;
      this.#watchers.delete(name);
      stopping.push(watcher.stop());
    }
    await Promise.all(stopping);
    if (configs.length === 0) return;
    this.#watch ??= await this.#load();
    for await (const config of inSlices(configs))
      if (!this.#watchers.has(config.name)) this.#watchers.set(config.name, this.#watch(config));
  }
}
