// What a replica may do with a token, by the error bound of the skewwatch daemon on its host.
//   node expiry.mjs [http://127.0.0.1:19123/metrics]
import { decide, fixDeadline, followDaemonClock } from 'skewwatch/expiry';

const clock = await followDaemonClock({ url: process.argv[2] });

// The authority fixes the deadline once. Replicas store it as it is.
const deadline = fixDeadline(15 * 60, 'never-late', clock.read());

const copies = {
  live: { deadline, fresh: true },
  expired: { deadline: deadline - 16 * 60, fresh: true },
  revoked: { deadline, fresh: true, tombstone: true },
  'cut off': { deadline, fresh: false },
};
for (const [name, copy] of Object.entries(copies)) {
  const { serve, purge } = decide(copy, 'never-late', clock.read());
  console.log(`${name}: serve ${serve}, purge ${purge}`);
}
clock.close();
