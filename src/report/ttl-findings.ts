import { largest } from '../core/collections.ts';
import type { Finding } from '../findings/model.ts';
import { count, moment, named, some } from '../findings/words.ts';
import { type Group, isClockJump, type Time } from '../fleet/model.ts';
import { magnitude } from './clock-marks.ts';

export function ttlFindings({ name, lanes }: Group, from: Time): Finding[] {
  const faults = lanes.flatMap((lane) => {
    const broken = lane.marks.filter(
      (mark) => mark.at >= from && !isClockJump(mark) && (mark.type !== 'prediction' || mark.size !== undefined),
    );
    const observed = broken.filter(({ type }) => type === 'violation');
    const worst = largest(observed.length > 0 ? observed : broken, magnitude);
    return worst ? [{ lane, worst, times: observed.length }] : [];
  });
  if (faults.length === 0) return [];
  const times = faults.map(({ worst }) => worst.at);
  const details = faults.map(({ lane, worst, times }) => {
    const often = times > 1 ? `, the worst of ${count(times, 'violation')}` : '';
    return `${named(lane)} ${worst.text}, at ${moment(worst.at)}${often}.`;
  });
  const proven = faults.some(({ worst }) => worst.type === 'violation' || worst.type === 'prediction');
  return [
    {
      level: proven ? 'critical' : 'warning',
      code: 'expiry_contract',
      subject: `ttl ${name}`,
      headline: `In ${name}, ${some(faults.map(({ lane }) => lane.name))} broke the expiry contract.`,
      details: details.slice(0, 10),
      focus: { from: Math.min(...times), to: Math.max(...times) },
    },
  ];
}
