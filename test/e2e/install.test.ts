import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { configText } from '../rig/daemon.ts';
import { helm, render } from '../rig/helm.ts';
import { listen, scratchFile, scratchFolder, start } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** npm's own variables and the checkout's programs must not reach an install that stands for a user's. */
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((key) =>
      /^npm_(?!config_(registry|cache))|^NODE_(OPTIONS|PATH|ENV)$/.test(key) ? [[key, undefined]] : [],
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules/.bin'))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
};

async function run(cwd, program, ...args) {
  const child = start(program, args, { cwd, env });
  if ((await child.exited) !== 0) throw new Error(`${program} ${args.join(' ')}:\n${child.output()}`);
  return child.output();
}

/** The working tree as a repository of its own, with nothing built or installed. */
async function freshRepository() {
  const folder = scratchFolder();
  const files = (await run(root, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files.filter((name) => name && existsSync(join(root, name))))
    cpSync(join(root, file), join(folder, file), { recursive: true, verbatimSymlinks: true });
  await run(
    folder,
    'sh',
    '-ec',
    'git init -q; git add -A; git -c user.name=test -c user.email=test@test commit -qm test',
  );
  return folder;
}

async function fromGit(repository) {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'package.json'), '{}');
  await run(folder, 'npm', 'install', `git+file://${repository}`);
  return join(folder, 'node_modules/.bin/skewwatch');
}

/** Installed as docs/install.md does it for a machine with no registry: in one place, and used in another. */
async function fromTarball(prefix) {
  const repository = await freshRepository();
  symlinkSync(join(root, 'node_modules'), join(repository, 'node_modules'));
  await run(repository, 'npm', 'pack');
  await run(repository, 'sh', '-ec', 'npm install --global --prefix "$PWD/offline" ./skewwatch-*.tgz');
  await run(repository, 'sh', '-ec', `tar -C offline -c bin lib | tar -C ${prefix} -x; rm -r offline`);
  return join(prefix, 'bin/skewwatch');
}

/** The Dockerfile's build stage, step by step, with no engine. */
async function fromBuildStage(repository) {
  const stage = scratchFolder();
  const [, steps] = readFileSync(join(root, 'Dockerfile'), 'utf8').split(/^FROM .*$/m);
  const context = readFileSync(join(root, '.dockerignore'), 'utf8').split('\n');
  for (const [, verb, rest] of steps.matchAll(/^(COPY|RUN) (.*)$/gm)) {
    if (verb === 'RUN') {
      await run(stage, 'sh', '-ec', rest);
      continue;
    }
    const sources = rest.split(' ').slice(0, -1);
    expect(context).toEqual(expect.arrayContaining(sources.map((source) => `!${source}`)));
    await run(repository, 'cp', '-r', '--parents', ...sources, stage);
  }
  return join(stage, 'dist/cli/main.js');
}

/** If a module's types were `any`, the errors that it expects would be missing, and it would not compile. */
const APPLICATION = `
import { createClaim } from 'skewwatch/claim';
import { decide } from 'skewwatch/expiry';
import { createLease } from 'skewwatch/lease';

const claim = await createClaim();
claim.lead({ term: 1 });
const { serve } = decide({ deadline: 100, fresh: true }, 'never-late', { now: 50, errorBound: 1 });
console.log(String(claim.isLeader()), typeof createLease, serve);

export function mistakes() {
  // @ts-expect-error
  claim.lead({ term: 'one' });
  // @ts-expect-error
  decide({ deadline: 1, fresh: true }, 'sometimes', { now: 1 });
  // @ts-expect-error
  createLease({ name: 'no pool' });
}
`;

describeWith([helm], 'an install outside the checkout', () => {
  const ways = ['the tarball', 'a git URL', "the image's build stage"];
  let commands;
  let prefix;

  beforeAll(async () => {
    const repository = await freshRepository();
    prefix = scratchFolder();
    const paths = await Promise.all([fromTarball(prefix), fromGit(repository), fromBuildStage(repository)]);
    commands = Object.fromEntries(ways.map((way, index) => [way, paths[index]]));
  });

  describe.concurrent.each(ways)('from %s', (way) => {
    test('runs the daemon, check, rules and demo', async ({ expect }) => {
      const cwd = scratchFolder();
      const port = await listen(
        createServer((request, response) => response.end(`{"leader": ${request.url === '/a'}}`)),
      );
      const members = ['a', 'b'].map((name) => ({ name, url: `http://127.0.0.1:${port}/${name}` }));
      const config = `--config.file=${scratchFile('config.yml', configText({ elections: [{ name: 'billing', kind: 'http', members }] }))}`;
      const anyPort = '--web.listen-address=127.0.0.1:0';

      const daemon = start(commands[way], [config, anyPort], { cwd, env: { ...env, STATE_DIRECTORY: cwd } });
      const [url] = await daemon.until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(daemon.output()));
      const get = async (path) => (await fetch(url + path)).text();
      await expect.poll(() => get('/metrics')).toContain('skewwatch_is_leader{election="billing",member="a"} 1');
      expect(await get('/')).toContain('<script');
      expect(await get('/runbooks/MultipleLeaders.md')).toContain('Mitigation');
      expect(await daemon.stop('SIGTERM')).toBe(0);
      expect(readdirSync(cwd)).not.toEqual([]);

      const check = start(commands[way], ['check', config], { cwd, env });
      await check.exited;
      expect(check.output()).toMatch(/\ba +leader/);

      const { groups } = parse(await run(cwd, commands[way], 'rules'));
      expect(groups.flatMap(({ rules }) => rules.map(({ alert }) => alert))).toContain('MultipleLeaders');
      expect(await run(cwd, commands[way], 'demo', '--exit', anyPort)).toContain('The story is over');
    });
  });

  test('the package carries the rules, dashboards, runbooks and schema, and a chart that works', async () => {
    const installed = join(prefix, 'lib/node_modules/skewwatch');
    for (const folder of ['alerts', 'dashboards', 'docs/runbooks', 'deploy/systemd'])
      expect(readdirSync(join(installed, folder))).toEqual(readdirSync(join(root, folder)));
    expect(existsSync(join(installed, 'config.schema.json'))).toBe(true);
    expect(await render({}, join(installed, 'deploy/helm/skewwatch'))).toEqual(await render());
  });

  test("the libraries load, and their types resolve, in somebody else's TypeScript project", async () => {
    // From here the tarball's install is the nearest node_modules.
    const folder = join(prefix, 'lib/application');
    mkdirSync(folder);
    writeFileSync(join(folder, 'package.json'), '{"type": "module"}');
    const options = { module: 'nodenext', target: 'es2022', strict: true, skipLibCheck: false, types: [] };
    writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions: options, files: ['app.ts'] }));
    writeFileSync(join(folder, 'app.ts'), APPLICATION);
    await run(folder, join(root, 'node_modules/.bin/tsc'));
    expect(await run(folder, process.execPath, 'app.js')).toBe('true function yes\n');
  });
});
