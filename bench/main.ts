import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { stopAll } from '../test/rig/processes.ts';

// Each `<name>.bench.ts` exports `run`, which resolves to the rows of a table. Those that export `long` run only by name.
const all = readdirSync(new URL('.', import.meta.url)).flatMap(
  (file) => /^(.*)\.bench\.ts$/.exec(file)?.slice(1) ?? [],
);
const named = process.argv.slice(2);
const unknown = named.find((name) => !all.includes(name));
if (unknown) throw new Error(`No benchmark "${unknown}". There are: ${all.join(', ')}`);

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopAll().then(() => process.exit(130)));
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}`);
for (const name of named.length > 0 ? named : all) {
  const bench = await import(`./${name}.bench.ts`);
  if (bench.long && named.length === 0) continue;
  try {
    for (const bundle of bench.needs ?? []) await bundle.fetch();
    console.log(`\n${name}`);
    console.table(await bench.run());
  } finally {
    await stopAll();
  }
}
