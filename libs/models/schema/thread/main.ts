// The thread that runs ajv. Its first message says that it has loaded.
import { parentPort } from 'node:worker_threads';
import { judge, type Question } from './judge.js';

parentPort?.on('message', (question: Question) => parentPort?.postMessage(judge(question), []));
parentPort?.postMessage('ready', []);
