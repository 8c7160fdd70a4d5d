// Follows docs/guide.md as its reader would, and compares the terminal with what the page shows.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { marked, type Tokens } from 'marked';
import { cleanUp, PROJECT, scratchFolder } from './support/basics.js';
import { startForge } from './support/forges/index.js';
import { git } from './support/git-server.js';
import { call, HANG, sh, startTestModel } from './support/model.js';
import { errand, INTERACTIVE, Process } from './support/process.js';
import { homeWithGit } from './support/review-example.js';
import { openScreen } from './support/screen.js';

afterAll(cleanUp);

const URL_ON_PAGE = 'http://127.0.0.1:5050';
const REPOSITORY_ON_PAGE = 'https://github.com/you/median';
const TOKEN_ON_PAGE = 'your-token';
const END_OF_STEP = '[end of step]';
const COLUMNS = 100;
/** The page shows a long line whole, so the screen that is read must not fold it. */
const UNFOLDED_COLUMNS = 1000;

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
  const steady = output
    .replace(/ +$/gm, '')
    .replace(/\b(job|ses|act|errand)_[a-z\d]+…?/g, '$1_ID')
    .replace(/\d{4}-\d\d-\d\d[T ][\d:.]+Z?/g, 'TIME')
    .replace(/token=[\da-f]+…?/, 'token=TOKEN')
    .replace(/^Pushed [\da-f]{7}/m, 'Pushed COMMIT')
    .replace(/\b[\d.]+ m?s\b/g, 'DURATION');
  return { command, output: steady.trim() };
}

const SORT_BY_VALUE = { old_string: 'toSorted()', new_string: 'toSorted((a, b) => a - b)' };
const TAKE_MEAN = {
  old_string: 'return sorted[Math.floor(sorted.length / 2)];',
  new_string:
    'const middle = (sorted.length - 1) / 2;\n  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;',
};
const REFUSE_EMPTY = {
  old_string: '  const sorted',
  new_string: "  if (numbers.length === 0) throw new RangeError('No numbers.');\n  const sorted",
};

const edit = (...edits: object[]) => call('edit_file', { path: 'median.mjs', edits });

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
    edit(SORT_BY_VALUE),
    { text: 'It now sorts by value.' },
    edit(TAKE_MEAN),
    { text: 'A list of even length now gives the mean of its two middle numbers.' },
  );
  model.playFor('Make check.mjs pass.', edit(SORT_BY_VALUE, TAKE_MEAN), {
    text: 'It now sorts by value, and takes the mean of two middle numbers.',
  });
  model.playFor('Refuse an empty list.', edit(REFUSE_EMPTY), {
    text: 'An empty list now throws a RangeError.',
  });
  model.playFor('Count the lines', sh('wc -l median.mjs'), { text: 'It has 5 lines.' });
  model.playFor('Write the sales report.', sh('mkdir reports'), HANG);
  model.playFor('Leave out the test orders.', {
    text: 'The report is done, without the test orders.',
  });
  return { url: model.url, followUp };
}

/**
 * Runs the commands in one shell on a pseudo-terminal, and types `y` at the one question. It gives
 * what each command leaves on the screen.
 */
async function typeCommands(commands: string[], cwd: string, url: string): Promise<string[]> {
  const lines = commands.map((command) => `${command}\necho '${END_OF_STEP}'`);
  const env = {
    HOME: homeWithGit('ann', TOKEN_ON_PAGE),
    ERRAND_URL: url,
    COMMANDS: ['set -eo pipefail', ...lines].join('\n').replaceAll(URL_ON_PAGE, url),
  };
  const bash = `stty cols ${COLUMNS}; exec bash -O expand_aliases -c "$COMMANDS"`;
  const shell = new Process(['script', '-qefc', bash, '/dev/null'], cwd, env, INTERACTIVE);
  await shell.prints(/Allow\?/);
  shell.pipes.stdin.write('y\r');
  const { code, stdout } = await shell.outcome();
  expect({ code, stdout }).toMatchObject({ code: 0 });
  const screen = openScreen(UNFOLDED_COLUMNS, 24);
  screen.write(stdout);
  return (await screen.text()).split(END_OF_STEP);
}

test('the commands of the guide print what the guide shows', async () => {
  const steps = readSteps();
  const model = await startGuideModel();
  const forge = await startForge('github', {}, { token: TOKEN_ON_PAGE, path: 'you/median' });
  git(forge.folder, ['update-ref', '-d', 'HEAD']);
  const clone = scratchFolder();
  symlinkSync(join(PROJECT, 'bin'), join(clone, 'bin'));

  // `npm start` builds errand, which the suite has done already, and then runs this.
  const service = errand(['serve'], clone, {
    ERRAND_PORT: '0',
    ERRAND_MODEL_URL: model.url,
    ERRAND_ALLOW_HOSTS: forge.host,
  });
  const url = await service.prints(/listening on (http:[^,]+),[^]*token=.*\n/);
  const banner = service.stdout.replaceAll(url, URL_ON_PAGE).replace(clone, '/home/you/errand');
  const commands = steps.slice(1).map(({ command }) => command);
  const typed = commands.map((command) => command.replaceAll(REPOSITORY_ON_PAGE, forge.url));
  // No command may reach a real forge.
  expect(typed.join()).not.toContain('https://');
  const outputs = (await typeCommands(typed, clone, url)).map((output) =>
    output.replaceAll(forge.url, REPOSITORY_ON_PAGE),
  );

  const seen = [
    { command: 'npm start', output: banner },
    ...commands.map((command, index) => ({ command, output: outputs[index] ?? '' })),
  ];
  expect(seen.map(withoutIdsAndTimes)).toEqual(steps.map(withoutIdsAndTimes));
  expect(JSON.stringify(model.followUp.requests[0])).toContain('Why does it fail?');
});
