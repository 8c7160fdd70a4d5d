import { expect, test } from '@jest/globals';
import { isDangerous } from './host.js';

test.each([
  'sudo ls',
  'ls;SUDO\tls',
  'echo $(dd if=a of=b)',
  'find . | xargs chmod 644',
  '/sbin/reboot',
  'mkfs.ext4 disk.img',
  '"shutdown" now',
  'cat /etc/hosts',
  'cat <//etc/hosts',
  'tool --file="/etc/hosts"',
  '/usr/bin/env',
  'x=/bin/sh',
])('refuses %j', (command) => expect(isDangerous(command)).toBe(true));

test.each([
  'git add .',
  'node_modules/x/bin/y',
  './bin/run && ~/bin/run && "$HOME"/bin/run && ${A}/bin/run && $(pwd)/etc/x',
  'ls */bin/ src/dd/ pseudo odd',
  'cat shutdown.ts reboot-notes chmod_test',
  'echo yyyy-mm-dd',
  'rm -rf build',
])('lets %j pass', (command) => expect(isDangerous(command)).toBe(false));
