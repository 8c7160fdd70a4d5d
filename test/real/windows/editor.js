// Drives errand -acp through the SDK, with the batch file that npm would install.
import { Agent } from '../../../dist/libs/client/index.js';

const agent = await Agent.start({ bin: process.argv[2], onPermission: () => 'allow' });
console.log((await agent.complete('Go.')).text);
await agent.close();
