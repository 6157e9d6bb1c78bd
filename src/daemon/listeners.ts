import type { Event } from '../journal/model.ts';

type Listener = (event: Event) => void;

/** Passes events on. One who begins to listen during a slew is told of it, since it is told again only at its end. */
export class Listeners {
  readonly #all = new Set<Listener>();
  #slew?: Event;

  readonly tell = (event: Event): void => {
    if (event.type === 'slew') this.#slew = event.ongoing ? event : undefined;
    for (const listener of this.#all) listener(event);
  };

  readonly add = (listener: Listener): (() => void) => {
    this.#all.add(listener);
    if (this.#slew) listener(this.#slew);
    return () => void this.#all.delete(listener);
  };
}
