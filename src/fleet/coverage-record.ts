import type { BlindEvent } from '../core/probe.ts';
import type { TimeBase } from './alignment.ts';
import { type Absence, type Coverage, type Moment, timeOf } from './evidence.ts';
import type { ClusterLabels } from './model.ts';

const MAX_GAPS = 1000;

/** Works out when one daemon was watching and when it was not, from the moments of its records, oldest first. */
export class CoverageRecord implements Coverage {
  host = '';
  retired = false;
  loss: Coverage['loss'];
  readonly absences: Absence[] = [];
  readonly blindSpots: Coverage['blindSpots'] = [];
  readonly reach: Moment[] = [];
  readonly cluster?: ClusterLabels;
  readonly #stillBlind = new Map<string, Absence>();
  #stopped = false;
  #skipped = false;
  readonly #source: string;

  /** `source` is what to call the records in a sentence. */
  constructor(source: string, cluster?: ClusterLabels) {
    this.#source = source;
    this.cluster = cluster;
  }

  get last(): Moment | undefined {
    return this.reach.at(-1);
  }

  /** Notes the time in which the daemon did not watch, if this moment ends one. `type` is that of its event. */
  advance(host: string, moment: Moment, type?: string): void {
    const { last } = this;
    const restarted = type === 'start' || last?.base !== moment.base;
    this.host = host;
    if (!last) this.absences.push({ to: moment, why: `${this.#source} of ${host} begins later`, edge: true });
    else if (restarted || this.#skipped) {
      this.#endBlindSpots(last);
      const why = !restarted
        ? `${this.#source} of ${host} lacks the routine records of this time`
        : this.#stopped && !this.#skipped
          ? `skewwatch on ${host} was not running`
          : `${this.#source} of ${host} breaks off, as after a crash or a reboot`;
      this.absences.push({ from: last, to: moment, why });
    }
    this.#skipped = false;
    if (!last || restarted) this.reach.push(moment);
    else this.reach.pop();
    this.reach.push(moment);
    this.#stopped = type === 'stop';
  }

  /** Records are missing after the last one read. */
  skip(): void {
    this.#skipped = true;
  }

  /** There are no more records, and no running daemon to ask. */
  end(): void {
    const { last } = this;
    if (!last) return;
    this.#endBlindSpots(last);
    this.absences.push({ from: last, why: `${this.#source} of ${this.host} ends here`, edge: true });
  }

  blind(base: TimeBase, { at, probe, target, of, reason, since, ended }: BlindEvent): void {
    const key = `${probe} ${target}`;
    const spot = this.#stillBlind.getOrInsertComputed(key, () => {
      const why = `no answer to the ${probe} probe from ${this.host} (${reason})`;
      const opened = { probe, target, of, from: { base, at: since }, why };
      this.blindSpots.push(opened);
      return opened;
    });
    if (!ended) return;
    spot.to = { base, at };
    this.#stillBlind.delete(key);
  }

  /** Whether this probe was failing at the last record. A daemon that stops ends its blind spots as it goes. */
  endsBlind(probe: string, target?: string): boolean {
    const { last } = this;
    const reachesEnd = ({ to }: Absence) => !to || !last || timeOf(last) - timeOf(to) < 1;
    return this.blindSpots.some((spot) => spot.probe === probe && spot.target === target && reachesEnd(spot));
  }

  /** Lets go of what ended before `isOld` says. */
  forget(isOld: (moment: Moment) => boolean): void {
    for (const list of [this.absences, this.blindSpots] as Absence[][]) {
      const kept = list.filter(({ from, to }) => !from || !to || !isOld(to));
      list.splice(0, list.length, ...kept.slice(-MAX_GAPS));
    }
    this.reach.splice(0, this.reach.length - 2);
  }

  #endBlindSpots(moment: Moment): void {
    for (const spot of this.#stillBlind.values()) spot.to = moment;
    this.#stillBlind.clear();
  }
}
