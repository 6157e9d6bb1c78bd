import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { startDaemon } from './daemon.ts';
import { listen } from './processes.ts';
import { BAD_CONFIGS, HEALTHY_NAME, startSickTargets } from './sick-targets.ts';
import { watchStarvation } from './starvation.ts';

// The scenarios of test/e2e/isolation.test.ts. They run through `inOwnNetwork`.

const TRIES = 5;

/** A healthy election overlaps for 700 ms, while every sort of sick target is watched and a bad config is parsed. */
export async function overlapAmongSickTargets() {
  const sick = await startSickTargets();
  const leads = { '/a': true, '/b': false };
  // Each answer ends its connection, so each probe has to look the name up.
  const server = createServer(({ url }, response) =>
    response.setHeader('connection', 'close').end(JSON.stringify({ leader: leads[url] })),
  );
  const origin = `http://${HEALTHY_NAME}:${await listen(server)}`;
  const healthy = {
    name: 'healthy',
    kind: 'http',
    members: ['a', 'b'].map((name) => ({ name, url: `${origin}/${name}` })),
  };
  const daemon = await startDaemon({ ...sick.config, elections: [...sick.config.elections, healthy] });
  const probes = async () => (await (await fetch(`${daemon.url}/api/v1/status`)).json()).probes;
  await daemon.until(async () =>
    (await probes()).every(({ probe, success }) => probe !== 'claim' || success !== undefined),
  );

  const refusals = () => daemon.output().match(/the old config keeps running.*/g) ?? [];
  let proven;
  for (const text of Object.values(BAD_CONFIGS)) {
    const before = refusals().length;
    daemon.reload(text);
    await daemon.until(() => refusals().length > before);
  }
  const proof = () => daemon.value('skewwatch_overlap_seconds', { election: 'healthy' });
  // A machine that stalls the test for 200 ms can hide one overlap. A daemon that is blind hides all.
  for (let misses = 0, tries = 1; misses < TRIES && proven === undefined; tries++) {
    const wasStarved = watchStarvation([daemon]);
    daemon.reload(BAD_CONFIGS['30,000 keys']);
    leads['/b'] = true;
    await sleep(700);
    // On a machine that stays starved only a longer overlap can be proven.
    if (!wasStarved()) misses++;
    else if (tries > TRIES) await daemon.until(proof);
    leads['/b'] = false;
    await daemon.until(
      async () => (await daemon.value('skewwatch_is_leader', { election: 'healthy', member: 'b' })) === 0,
    );
    proven = await daemon.until(proof, 3000).catch(() => undefined);
  }
  const failures = (await daemon.metrics()).all('skewwatch_probe_failures_total').map(({ labels }) => labels);
  return {
    proven,
    refusals: refusals(),
    failures: Object.fromEntries(failures.map(({ target, reason }) => [target, reason])),
  };
}

/** For each pair of host names, how many leaders the daemon counts when one server answers yes under both. */
export async function leadersCounted(pairs) {
  await startSickTargets();
  const port = await listen(createServer((_, response) => response.end('{"leader": true}\n')));
  const otherPort = await listen(createServer((_, response) => response.end('{"leader": true}\n')));
  const urlOf = (text) => `http://${text.replace('OTHER', otherPort).replace('PORT', port)}`;
  const elections = pairs.map((pair, i) => ({
    name: `e${i}`,
    kind: 'http',
    members: pair.map((text, member) => ({ name: `m${member}`, url: urlOf(text) })),
  }));
  const daemon = await startDaemon({ elections });
  const overlapping = async () => (await daemon.metrics()).all('skewwatch_overlap_seconds');
  // The last pair is of two servers. Once its overlap is a second long, any other would have been proven too.
  await daemon.until(async () =>
    (await overlapping()).some(({ labels, value }) => labels.election === elections.at(-1).name && value > 1),
  );
  const proven = (await overlapping()).map(({ labels }) => labels.election);
  const status = await (await fetch(`${daemon.url}/api/v1/status`)).json();
  return elections.map(({ name }) => ({
    servers: status.elections.find((each) => each.name === name).members.filter(({ aliasOf }) => !aliasOf).length,
    proven: proven.includes(name),
  }));
}
