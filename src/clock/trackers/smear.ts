/** The public services that smear leap seconds, by name and by address. */
const SMEARING_HOST = new RegExp(
  `^(${[
    /time\d?\.(google|facebook|android|aws)\.com/,
    /metadata\.google\.internal|169\.254\.169\.254/,
    /216\.239\.35\.\d+|2001:4860:4806:[\da-f:]+/,
    /169\.254\.169\.123|fd00:ec2::123/,
  ]
    .map((pattern) => pattern.source)
    .join('|')})\\.?$`,
  'i',
);

/** Google's code, and the reference ids that chronyd and ntpd give while they smear. */
const SMEARING_REFERENCE = /^(GOOG|127\.127\.1\.255|254(\.\d+){3})$/;

/** Whether a server's name or address, or that of what it follows, is known to mean smeared time. */
export const knownToSmear = (name: string): boolean => SMEARING_HOST.test(name) || SMEARING_REFERENCE.test(name);
