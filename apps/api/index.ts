export { type Api, startApi } from './start.js';
