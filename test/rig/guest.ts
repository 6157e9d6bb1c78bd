import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { chrony } from './chrony.ts';
import { debian } from './packages.ts';
import { freePort, onStop, scratchFolder, start } from './processes.ts';

const qemu = debian('qemu-system-x86', 'busybox-static');
const kernel = debian('linux-image-cloud-amd64');
const onX64 = (bundle) => ({ ...bundle, obtainable: bundle.obtainable && process.arch === 'x64' });
export const guestBundles = [onX64(qemu), kernel, chrony];

/** This machine's loopback address, as the guest reaches it. The guest has no route to anything else. */
export const HOST = '10.0.2.2';

/** Emulation is slow, and slower still on a busy machine. */
const PATIENCE_MS = 300_000;

const project = fileURLToPath(new URL('../..', import.meta.url));
const NETWORK_MODULES = [
  'virtio_ring',
  'virtio',
  'virtio_pci_modern_dev',
  'virtio_pci_legacy_dev',
  'virtio_pci',
  'failover',
  'net_failover',
  'virtio_net',
];
const INIT = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /run /var/run /etc /tmp; chmod 1777 /tmp
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
echo root:x:0:0::/:/bin/sh > /etc/passwd
for module in ${NETWORK_MODULES.join(' ')}; do insmod /modules/$module.ko; done
ip link set lo up; ip link set eth0 up; ip address add 10.0.2.15/24 dev eth0
stty -echo
exec node /app/guest-init.mjs
`;

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());

/** Each path in the guest, and the file that goes there. */
function guestFiles(opt) {
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
  const unused = /opentelemetry\/(?!api$)|grpc|protobuf|mongodb|bson|mysql|redis|@types/;
  const dependencies = Object.keys(packages).filter((path) => path && !packages[path].dev && !unused.test(path));
  const app = ['dist', ...dependencies]
    .map((folder) => join(project, folder))
    .filter(existsSync)
    .flatMap(filesUnder)
    .filter((path) => /\.([cm]?js|json|node)$/.test(path));
  const programs = [process.execPath, chrony.bin('chronyd'), chrony.bin('chronyc')];
  const linked = execFileSync('ldd', programs, { encoding: 'utf8', env: { ...process.env, ...chrony.env } });
  const libraries = [...linked.matchAll(/(\/\S+) \(0x/g), [0, '/lib/x86_64-linux-gnu/libpthread.so.0']].map(
    ([, path]) => path,
  );
  const modules = filesUnder(join(kernel.root, 'lib/modules')).filter((path) =>
    NETWORK_MODULES.includes(basename(path, '.ko')),
  );
  const into = (folder, paths) => paths.map((path) => [`${folder}/${basename(path)}`, path]);
  return new Map([
    ...into('bin', [...programs, qemu.bin('busybox')]),
    ...into('lib', libraries),
    ...into('lib64', ['/lib64/ld-linux-x86-64.so.2']),
    ...into('modules', modules),
    ...into('opt', opt),
    ...into('app', [join(project, 'package.json'), join(project, 'test/rig/guest-init.mjs')]),
    ...app.map((path) => [join('app', path.slice(project.length)), path]),
  ]);
}

/** An archive in cpio's "newc" format, which the kernel unpacks as the root file system. */
function writeInitramfs(archive, files) {
  const padded = (bytes) => Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3)]);
  const folders = new Set(['.']);
  function add(name, content?) {
    if (folders.has(name)) return;
    if (!content) folders.add(name);
    add(dirname(name));
    const mode = content ? 0o100755 : 0o40755;
    const fields = [0, mode, 0, 0, 1, 0, content?.length ?? 0, 0, 0, 0, 0, Buffer.byteLength(name) + 1, 0];
    const header = `070701${fields.map((field) => field.toString(16).padStart(8, '0')).join('')}${name}\0`;
    appendFileSync(archive, Buffer.concat([padded(Buffer.from(header)), padded(content ?? Buffer.alloc(0))]));
  }
  add('init', Buffer.from(INIT));
  for (const [name, path] of files) add(name, readFileSync(path));
  add('TRAILER!!!', Buffer.alloc(0));
}

/**
 * Boots Linux under software emulation, with Node, chrony and the built project in /app. Its clocks are its own.
 * The files in `opt` go into /opt.
 */
export async function startGuest({ opt = [] } = {}) {
  const folder = scratchFolder();
  const [initramfs, monitorPath] = ['initramfs', 'monitor'].map((name) => join(folder, name));
  writeInitramfs(initramfs, guestFiles(opt));
  const port = await freePort();
  const image = readdirSync(join(kernel.root, 'boot')).find((name) => name.startsWith('vmlinuz'));
  const firmware = ['qemu', 'seabios'].flatMap((name) => [join(qemu.root, 'usr/share', name), `/usr/share/${name}`]);
  const options = {
    accel: 'tcg',
    cpu: 'max',
    m: '1G',
    display: 'none',
    serial: 'stdio',
    monitor: `unix:${monitorPath},server,nowait`,
    netdev: `user,id=net,ipv6=off,hostfwd=tcp:127.0.0.1:${port}-:19123`,
    device: 'virtio-net-pci,netdev=net,romfile=',
    kernel: join(kernel.root, 'boot', image),
    initrd: initramfs,
    append: 'console=ttyS0 quiet loglevel=1 panic=-1 no_timer_check mitigations=off skewwatch.test_guest',
  };
  const args = Object.entries(options).flatMap(([name, value]) => [`-${name}`, value]);
  const machine = start(
    qemu.bin('qemu-system-x86_64'),
    ['-nodefaults', '-no-reboot', ...firmware.flatMap((path) => ['-L', path]), ...args],
    { env: { ...qemu.env, QEMU_MODULE_DIR: join(qemu.root, 'usr/lib/x86_64-linux-gnu/qemu') } },
  );

  const answers = new Map();
  createInterface({ input: machine.child.stdout }).on('line', (line) => {
    const message = line.startsWith('@@') && JSON.parse(line.slice(2));
    if (message) answers.set(message.id, message);
  });
  await machine.until(() => answers.get(0), PATIENCE_MS);
  const monitor = connect(monitorPath).setEncoding('utf8');
  onStop(() => monitor.destroy());
  await once(monitor, 'connect');
  let monitorOutput = '';
  monitor.on('data', (text) => {
    monitorOutput += text;
  });

  let lastId = 0;
  return {
    /** Reaches port 19123 in the guest. */
    url: `http://127.0.0.1:${port}`,
    /** Has guest-init.mjs carry out one of its orders. */
    async order(order, argument?) {
      const id = ++lastId;
      machine.child.stdin.write(`${JSON.stringify({ id, order, argument })}\n`);
      const { value, error } = await machine.until(() => answers.get(id), PATIENCE_MS);
      if (error) throw new Error(`${order}: ${error}`);
      return value;
    },
    /** Sends a command to QEMU's monitor, and waits until the machine is in that state. */
    async control(command, state) {
      monitorOutput = '';
      monitor.write(`${command}\n`);
      await machine.until(() => monitorOutput.includes(state) || !monitor.write('info status\n'));
    },
  };
}
