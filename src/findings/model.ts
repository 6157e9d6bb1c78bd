import type { Overlap, Span, Timeline } from '../fleet/model.ts';

/** Something that is wrong, or cannot be told. The alert, the page, the report and `check` all show these. */
export interface Finding {
  /** `unknown` is for the present only: a report calls what it cannot tell a warning. */
  level: 'critical' | 'warning' | 'unknown' | 'ok';
  /** Short and stable, for scripts. For a failed probe, its reason. */
  code: string;
  /** Such as `election billing`. */
  subject: string;
  headline: string;
  /** The evidence, and what could not be seen. */
  details: string[];
  /** What to do, unless the headline says. */
  remedy?: string;
  /** What to show of the timeline for it. */
  focus?: Span;
  /** The facts behind a finding about two leaders. */
  overlap?: Overlap;
  /** Another look may clear it or prove it, as in the middle of a handover. */
  unsettled?: true;
  /** A warning about something that nobody asked to have watched. It does not fail `check`. */
  incidental?: true;
}

export interface Report {
  format: 1;
  /** The gravest first. Never empty. */
  findings: Finding[];
  /** What could not be seen. */
  unseen: string[];
  timeline: Timeline;
}
