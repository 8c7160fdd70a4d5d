// Follows docs/guide.md as its reader would, and compares the terminal with what the page shows.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { afterAll, expect, test } from '@jest/globals';
import { marked, type Tokens } from 'marked';
import { cleanUp, PROJECT, scratchFolder } from './support/basics.js';
import { call, sh, startTestModel } from './support/model.js';
import { errand, INTERACTIVE, Process } from './support/process.js';

afterAll(cleanUp);

const URL_ON_PAGE = 'http://127.0.0.1:5050';
const END_OF_STEP = '[end of step]';

interface Step {
  command: string;
  output: string;
}

/** Each `sh` block is a step. The `text` block after it, if there is one, is what it prints. */
function readSteps(): Step[] {
  const blocks = marked
    .lexer(readFileSync(join(PROJECT, 'docs/guide.md'), 'utf8'))
    .filter((token): token is Tokens.Code => token.type === 'code');
  return blocks.flatMap(({ lang, text }, index) => {
    const next = blocks[index + 1];
    return lang === 'sh' ? { command: text, output: next?.lang === 'text' ? next.text : '' } : [];
  });
}

function withoutIdsAndTimes({ command, output }: Step): Step {
  const steady = stripVTControlCharacters(output)
    .replace(/[ \r]+$/gm, '')
    .replace(/\b(job|ses|errand)_[a-z\d]+…?/g, '$1_ID')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
    .replace(/\b[\d.]+ m?s\b/g, 'DURATION');
  return { command, output: steady.trim() };
}

function edit(old_string: string, new_string: string) {
  return call('edit_file', { path: 'median.mjs', edits: [{ old_string, new_string }] });
}

async function startGuideModel() {
  const model = await startTestModel();
  model.playFor('What does median.mjs do?', call('read_file', { path: 'median.mjs' }), {
    text: 'It sorts a list of numbers and returns the one in the middle.',
  });
  model.playFor('Why does it fail?', sh('node check.mjs'), {
    text: 'toSorted() compares the numbers as text, so 10, 9, 2 is sorted wrongly.',
  });
  const followUp = model.playFor(
    'Show me how it sorts',
    sh('node -p "[10, 9, 2].toSorted().join()"'),
    {
      text: '10 comes first, because "1" sorts before "2".',
    },
  );
  model.playFor(
    'Fix median.mjs.',
    edit('toSorted()', 'toSorted((a, b) => a - b)'),
    { text: 'It now sorts by value.' },
    edit(
      'return sorted[Math.floor(sorted.length / 2)];',
      'const middle = (sorted.length - 1) / 2;\n  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;',
    ),
    { text: 'A list of even length now gives the mean of its two middle numbers.' },
  );
  model.playFor('Count the lines', sh('wc -l median.mjs'), { text: 'It has 5 lines.' });
  return { url: model.url, followUp };
}

/** Runs the commands in one shell on a pseudo-terminal, and types `y` at the one question. */
async function typeCommands(commands: string[], cwd: string, url: string): Promise<string[]> {
  const lines = commands.map((command) => `${command}\necho '${END_OF_STEP}'`);
  const env = {
    HOME: scratchFolder(),
    ERRAND_URL: url,
    COMMANDS: ['set -eo pipefail', ...lines].join('\n').replaceAll(URL_ON_PAGE, url),
  };
  const bash = 'stty cols 100; exec bash -O expand_aliases -c "$COMMANDS"';
  const shell = new Process(['script', '-qefc', bash, '/dev/null'], cwd, env, INTERACTIVE);
  await shell.prints(/Allow\?/);
  shell.pipes.stdin.write('y\r');
  const { code, stdout } = await shell.outcome();
  expect({ code, stdout }).toMatchObject({ code: 0 });
  return stdout.split(END_OF_STEP);
}

test('the commands of the guide print what the guide shows', async () => {
  const steps = readSteps();
  const model = await startGuideModel();
  const clone = scratchFolder();
  symlinkSync(join(PROJECT, 'bin'), join(clone, 'bin'));

  // `npm start` builds errand, which the suite has done already, and then runs this.
  const service = errand(['serve'], clone, { ERRAND_PORT: '0', ERRAND_MODEL_URL: model.url });
  const url = await service.prints(/listening on (http:[^,]+),[^]*curl .*\n/);
  const banner = service.stdout.replaceAll(url, URL_ON_PAGE).replace(clone, '/home/you/errand');
  const commands = steps.slice(1).map(({ command }) => command);
  const outputs = await typeCommands(commands, clone, url);

  const seen = [
    { command: 'npm start', output: banner },
    ...commands.map((command, index) => ({ command, output: outputs[index] ?? '' })),
  ];
  expect(seen.map(withoutIdsAndTimes)).toEqual(steps.map(withoutIdsAndTimes));
  expect(JSON.stringify(model.followUp.requests[0])).toContain('Why does it fail?');
});
