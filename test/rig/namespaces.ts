import { debian } from './packages.ts';

export const iproute = debian('iproute2');

/** The start of a command line that runs the rest in namespaces of its own. It needs no root. */
export const unshare = (...flags) => ['unshare', '--map-root-user', '--fork', ...flags];

/** The same, in a network that has only loopback. */
export const onlyLoopback = () => [
  ...unshare('--net'),
  ...[
    'sh',
    '-c',
    'LD_LIBRARY_PATH=$1 "$0" link set lo up && shift && exec "$@"',
    iproute.bin('ip'),
    iproute.env.LD_LIBRARY_PATH,
  ],
];
