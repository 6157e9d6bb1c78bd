import type { Report } from '../findings/model.ts';
import type { Span } from '../fleet/model.ts';

/** A time in which an alert fired, from the first evaluation that showed it to the last. */
export interface FiredAlert extends Span {
  name: string;
  /** What it was about, by its labels. */
  about: string;
  election?: string;
  /** It still fired when the report's window ended. */
  open?: true;
}

export interface IncidentReport extends Report {
  /** Only where a Prometheus was asked. */
  alerts?: FiredAlert[];
}

/** One part of a written report. Markdown and HTML both show these. */
export interface Section {
  heading: string;
  note?: string;
  items?: string[];
  table?: { head: string[]; rows: string[][] };
}
