import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

// V8 ignores a flag that it no longer knows, so each is tested by its effect.

function inOwnProcess(script) {
  const source = `import * as tuning from './src/daemon/v8-tuning.ts'; ${script}`;
  return execFileSync(process.execPath, ['--input-type=module', '-e', source], { encoding: 'utf8', timeout: 50_000 });
}

test("a user's pattern that backtracks still ends", () => {
  const script = String.raw`
    tuning.limitBacktracking();
    console.log(new RegExp('^(\\w+-?)+_').exec('a'.repeat(500)));`;
  expect(inOwnProcess(script)).toBe('null\n');
});

test('steady work does not grow a small heap', () => {
  const youngMebibytes = (setUp) =>
    Number(
      inOwnProcess(`${setUp}
        const recent = [];
        for (let i = 0; i < 3e6; i++) {
          recent[i % 20_000] = { i, list: [i] };
          if (i % 10_000 === 0) await new Promise(setImmediate);
        }
        const spaces = (await import('node:v8')).getHeapSpaceStatistics();
        console.log('%s', spaces.find((space) => space.space_name === 'new_space').space_size / 2 ** 20);`),
    );
  expect(youngMebibytes('tuning.keepHeapInProportion();')).toBeLessThan(youngMebibytes('') / 2);
});
