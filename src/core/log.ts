import { type Logger, pino } from 'pino';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export const LOG_FORMATS = ['logfmt', 'json'] as const;

const logfmtValue = (value: unknown) => {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return /^[\w.:/+-]+$/.test(text) ? text : JSON.stringify(text);
};

function toLogfmt(line: string): string {
  const { time, level, msg, ...fields } = JSON.parse(line) as Record<string, unknown>;
  const pairs = Object.entries({ time, level, msg, ...fields }).map(
    ([key, value]) => `${key}=${logfmtValue(value ?? '')}`,
  );
  return `${pairs.join(' ')}\n`;
}

// The watching must go on when whatever reads the log has gone.
process.stderr.on('error', () => {});

export function createLog(
  level: (typeof LOG_LEVELS)[number] | 'silent',
  format: (typeof LOG_FORMATS)[number] = 'logfmt',
): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    { write: (line) => void process.stderr.write(format === 'json' ? line : toLogfmt(line)) },
  );
}
