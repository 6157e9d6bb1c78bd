import type { Finding } from '../../findings/model.ts';

export const EXIT_CODES = { healthy: 0, fault: 1, unknown: 2 } as const;

/** `check` has three levels of its own. A note does not change the verdict. */
export const CHECK_LEVELS = { critical: 'fault', warning: 'fault', unknown: 'unknown', ok: 'note' } as const;

export const checkLevelOf = ({ level, incidental }: Finding) => (incidental ? 'note' : CHECK_LEVELS[level]);

export function verdictOf(findings: readonly Finding[]): keyof typeof EXIT_CODES {
  const found = (wanted: string) => findings.some((finding) => checkLevelOf(finding) === wanted);
  return (['fault', 'unknown'] as const).find(found) ?? 'healthy';
}
