// The chart reaches the rules and dashboards by links, and npm packs no links. This copies them in for the package.
import { cpSync, rmSync } from 'node:fs';

const bundled = new URL('skewwatch/bundled/', import.meta.url);
rmSync(bundled, { recursive: true, force: true });
for (const folder of ['alerts', 'dashboards']) {
  cpSync(new URL(`../../${folder}`, import.meta.url), new URL(folder, bundled), { recursive: true });
}
