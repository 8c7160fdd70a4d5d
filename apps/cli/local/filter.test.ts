import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { isDangerous } from './filter.js';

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
])('refuses %j', (command) => expect(isDangerous(command, 'linux')).toBe(true));

test.each([
  'git add .',
  'node_modules/x/bin/y',
  './bin/run && ~/bin/run && "$HOME"/bin/run && ${A}/bin/run && $(pwd)/etc/x',
  'ls */bin/ src/dd/ pseudo odd',
  'cat shutdown.ts reboot-notes chmod_test',
  'echo yyyy-mm-dd',
  'rm -rf build',
])('lets %j pass', (command) => expect(isDangerous(command, 'linux')).toBe(false));

const REFUSED_ON_WINDOWS = [
  'format d: /q',
  'cmd /c format.com d:',
  'del /f a.txt',
  'del /q /s *.log',
  'del build /s/q',
  'erase/s x',
  'rd /q /s build',
  'rmdir /s build',
  'reg add HKCU\\x',
  'reg.exe delete HKCU\\x',
  'reg import a.reg',
  'net use z: \\\\host\\share',
  'net user guest',
  'net localgroup x',
  'net share x',
  'takeown /f x',
  'icacls x',
  'cacls x',
  'attrib -h -r -s x',
  'bcdedit',
  'diskpart',
  'runas /user:x cmd',
  'shutdown.exe /r',
  'shut^down /r',
  'reboot',
  'type C:\\Windows\\System32\\drivers\\etc\\hosts',
  'type c:/windows/system/x',
  'dir %SystemRoot%\\System32',
  'dir "C:\\Program Files\\App"',
];

test.each(REFUSED_ON_WINDOWS)('Windows refuses %j, in any case, spacing and place', (command) => {
  const property = fc.property(
    fc.constantFrom('', ' ', '@', 'cd src && ', 'dir|', 'if exist x ('),
    fc.constantFrom(' ', '  ', '\t'),
    fc.infiniteStream(fc.boolean()),
    (before, space, capitals) => {
      const typed = command.replace(/[a-z]/g, (one) =>
        capitals.next().value ? one.toUpperCase() : one,
      );
      expect(isDangerous(before + typed.replaceAll(' ', space), 'win32')).toBe(true);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 20 });
});

test.each([
  'npm run format',
  'dotnet format --verify-no-changes',
  'git log --format=%h',
  'python -c "print(format(1))"',
  'del a.txt & dir /s',
  'del src/s.txt',
  'rmdir build',
  'reg query HKCU\\x',
  'dotnet user-secrets list',
  'attrib -r a.txt',
  'type src\\shutdown\\reboot.cs',
  'dd',
])('Windows lets %j pass', (command) => expect(isDangerous(command, 'win32')).toBe(false));
