export * from '../local/sandbox.js';
