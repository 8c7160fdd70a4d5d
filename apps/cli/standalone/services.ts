export * from '../local/services.js';
