// The standard job's model, in a process of its own so that it shares no event loop with the floor.
import { startScriptedModel } from '../test/support/scripted-model.js';
import { standardJob } from './standard-job.js';

const { url } = await startScriptedModel(standardJob);
process.stdout.write(`${url}\n`);
