import { z } from 'zod';
import { name, section } from './fields.ts';

/** Labels that skewwatch, Prometheus or the rules give a meaning to. */
const RESERVED =
  /^(election|store|members?|host|holder|overlap|judge|stale_member|text|url|certainty|direction|measurement|verdict|reason|probe|target|evidence|severity|severities|alertname|alertstate|instance|job|cluster|agent_.*|exported_.*)$/;

const LABEL_NAME = /^[a-zA-Z]\w{0,62}$/;
const MOST_LABELS = 10;

export const isFreeLabel = (label: string): boolean => LABEL_NAME.test(label) && !RESERVED.test(label);

const labels = z.record(z.string(), name).superRefine((given, context) => {
  if (Object.keys(given).length > MOST_LABELS)
    context.addIssue({ code: 'custom', message: `expected at most ${MOST_LABELS} labels` });
  for (const label of Object.keys(given).filter((label) => !isFreeLabel(label))) {
    const message =
      label === 'severity'
        ? 'set it for each alert, beside "labels", as in severity: { NoLeader: warning }'
        : RESERVED.test(label)
          ? 'skewwatch or Prometheus sets this label; choose another name'
          : 'expected a label name such as team';
    context.addIssue({ code: 'custom', path: [label], message });
  }
});

const level = z.enum(['critical', 'warning', 'info']).optional();

/** The keys `labels` and `severity`, for a subject that can raise these alerts. */
export const routingFields = (alerts: readonly string[]) => ({
  labels: labels.optional(),
  severity: section(Object.fromEntries(alerts.map((alert) => [alert, level]))).optional(),
});
