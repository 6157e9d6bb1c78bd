export interface Metric<Label extends string = string> {
  readonly name: string;
  readonly type: 'gauge' | 'counter';
  readonly labels: readonly Label[];
  readonly help: string;
}

const define =
  (type: Metric['type']) =>
  <const Label extends string = never>(name: string, labels: readonly Label[], help: string): Metric<Label> => ({
    name,
    type,
    labels,
    help,
  });

export const gauge = define('gauge');
export const counter = define('counter');

export type Labels<Label extends string = string> = Readonly<Record<Label, string>>;

export const NO_LABELS: Labels<never> = {};

/** One reading of every metric, made afresh for each scrape or push, so that a series that has ended is gone. */
export class Samples {
  readonly families = new Map<Metric, { labels: Labels; value: number }[]>();

  /**
   * An unknown value is left out. Pass the same labels object each time, and never change it: its text is cached.
   */
  add<Label extends string>(
    metric: Metric<Label>,
    labels: Labels<NoInfer<Label>>,
    value: number | boolean | undefined,
  ): void {
    if (value === undefined) return;
    this.families.getOrInsertComputed(metric, () => []).push({ labels, value: Number(value) });
  }
}
