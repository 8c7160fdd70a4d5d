import { expect, test } from '@jest/globals';
import { requireServicePlatform } from './platform.js';

test('off Linux, a service that cannot run says where it can', () => {
  expect(() => requireServicePlatform('none', 'win32')).toThrow(/WSL.*container/);
  expect(() => requireServicePlatform('bwrap', 'darwin')).toThrow(/virtual machine.*container/);
  expect(() => requireServicePlatform('none', 'darwin')).not.toThrow();
  expect(() => requireServicePlatform('bwrap', 'linux')).not.toThrow();
});
