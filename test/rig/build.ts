import { execFileSync } from 'node:child_process';

/** Tests run the built command, so the build comes first. */
export default function build() {
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
