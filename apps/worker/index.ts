export { openWorkerSandbox, startWorker, type Worker } from './start.js';
