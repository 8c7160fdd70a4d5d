// `npm run generate-python`: writes the generated files of the Python client.
import { cleanUp } from '../support/basics.js';
import { Stack } from '../support/stack.js';
import { generateClient, prepareVenv } from './venv.js';

try {
  const stack = await Stack.open();
  const [{ client }] = await Promise.all([stack.api(), prepareVenv()]);
  const { code, stderr } = await generateClient(client.url);
  process.stderr.write(stderr);
  process.exitCode = code ?? 1;
} finally {
  await cleanUp();
}
