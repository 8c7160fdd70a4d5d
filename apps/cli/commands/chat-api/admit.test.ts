import { expect, test } from '@jest/globals';
import { admit, isLoopback } from './admit.js';

function admissionStatus(headers, key) {
  try {
    admit({ host: 'localhost:5050', ...headers }, key);
    return 200;
  } catch (error) {
    return error.status;
  }
}

test.each([
  [200, { 'user-agent': 'curl/8.5.0' }],
  [200, { 'user-agent': 'node', 'sec-fetch-mode': 'cors' }],
  [200, { 'user-agent': 'Mozilla/5.0 (Windows NT 10.0; en-US) PowerShell/7.4.1' }],
  [200, { host: '127.0.0.2' }],
  [200, { host: '[::1]:5050' }],
  [200, { host: undefined }],
  [403, { host: 'rebound.example:5050' }],
  [403, { host: '127.0.0.1.example' }],
  [403, { host: 'localhost.example' }],
  [403, { host: '0.0.0.0:5050' }],
  [403, { 'sec-fetch-site': 'cross-site' }],
  [403, { 'sec-fetch-site': 'none' }],
  [403, { origin: 'null' }],
  [403, { origin: 'http://localhost:3000' }],
  [403, { 'user-agent': 'Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 Version/15.6' }],
])('with no key, answers %i to %j', (status, headers) =>
  expect(admissionStatus(headers)).toBe(status),
);

test.each([
  [200, { 'x-api-key': 'k', host: 'box.example', origin: 'http://box.example' }],
  [200, { authorization: 'bEARER k' }],
  [200, { 'x-api-key': '', authorization: 'Bearer k' }],
  [401, { 'x-api-key': 'x', authorization: 'Bearer k' }],
  [401, { authorization: 'Basic k' }],
  [401, { authorization: 'Bearer K' }],
  [401, {}],
])('with a key, answers %i to %j', (status, headers) => {
  expect(admissionStatus(headers, 'k')).toBe(status);
});

test('only loopback addresses need no key', () => {
  const hosts = ['LOCALHOST', '127.8.9.1', '::1', '0.0.0.0', '::', '', '127.example', '10.0.0.1'];
  expect(hosts.filter(isLoopback)).toEqual(hosts.slice(0, 3));
});
