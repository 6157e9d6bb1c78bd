/**
 * The `labels` and `severity` of an election or a TTL store travel to its alerts in one label, such as
 * `routing="NoLeader=warning,team=network"`. A rule must aggregate away the labels of the daemons' targets, or one
 * fault would page once for each daemon. PromQL can then keep only labels that it names, so it keeps this one, and
 * the alert's label templates unpack it.
 */

/** The names that the shipped rules unpack. `skewwatch rules --alert-labels` adds others. */
export const ROUTED_LABELS: readonly string[] = ['team', 'service', 'owner', 'env'];

export interface Routing {
  labels?: Record<string, string>;
  /** By the name of the alert. */
  severity?: Record<string, string>;
}

/** Sorted, so that daemons with the same settings give the same label. Undefined with no settings. */
export const packRouting = ({ labels, severity }: Routing): string | undefined =>
  Object.entries({ ...labels, ...severity })
    .map(([name, value]) => `${name}=${value}`)
    .sort()
    .join(',') || undefined;

/** The template that unpacks one name. */
export const routedValue = (name: string, fallback: string): string =>
  `{{ or (reReplaceAll "^(?:.*,)?${name}=([^,]*).*|.*" "$1" $labels.routing) ${fallback} }}`;
