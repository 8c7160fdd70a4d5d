// The example jobs of `errand demo --ui`, and what the scripted model says in each.
import type { Errand, JsonObject, NewJob } from '#protocol';
import type { Script, Turn } from '#scripted-model';

/** The scripted model's name where it plays the examples. */
export const EXAMPLE_MODEL = 'example';

interface Example extends NewJob {
  turns: (Turn | Script)[];
}

const call = (name: string, input: JsonObject): Turn => ({ calls: [{ name, arguments: input }] });
const edit = (path: string, old_string: string, new_string: string): Turn =>
  call('edit_file', { path, edits: [{ old_string, new_string }] });

const SLUG = `#!/bin/sh
# Prints a title as the last part of a URL.
echo "$1" | tr ' ' '-'
`;

const SLUG_TEST = `#!/bin/sh
expect() {
  got=$(sh slug.sh "$1")
  if [ "$got" = "$2" ]; then echo "ok    $1"; else echo "FAIL  $1: expected $2, got $got"; failed=1; fi
}
expect 'two words' two-words
expect 'Release Notes' release-notes
expect 'Hello, world!' hello-world
exit \${failed:-0}
`;

const ORDERS = `order,region,amount
1041,north,120
1042,south,75
1043,north,310
1044,west,42
1045,south,198
`;

const NOTES = `# Release 2.4

- Exports now include archived orders.
- The search box no longer loses its text on a reload.
- Removed the --legacy flag.
`;

const REVIEW = 'Read NOTES.md, and say what a reader who upgrades would miss.';

const PATCH: Example = {
  prompt: 'The tests of slug.sh fail. Fix the script, and leave the tests as they are.',
  files: [
    { path: 'slug.sh', content: SLUG },
    { path: 'test.sh', content: SLUG_TEST },
  ],
  check: { command: 'sh test.sh', protect: ['test.sh'] },
  turns: [
    {
      reasoning: 'I should read the script before I change it.',
      ...call('read_file', { path: 'slug.sh' }),
    },
    {
      text: 'It replaces spaces, but keeps capitals.',
      ...edit('slug.sh', "tr ' ' '-'", "tr 'A-Z ' 'a-z-'"),
    },
    { text: 'Titles are now put in lower case.' },
    {
      reasoning: 'The check shows a second fault: punctuation stays in the slug.',
      ...edit('slug.sh', `echo "$1" |`, `echo "$1" |\n  tr -d '[:punct:]' |\n `),
    },
    call('sh', { cmd: 'sh test.sh' }),
    {
      text: '`slug.sh` had two faults, and all three tests pass now:\n\n1. It kept **capitals**.\n2. It kept **punctuation**.',
    },
  ],
};

const RESULT: Example = {
  prompt: 'Which region in orders.csv sold the most, and how much?',
  files: [{ path: 'orders.csv', content: ORDERS }],
  result_schema: {
    type: 'object',
    properties: { region: { type: 'string' }, amount: { type: 'number' } },
    required: ['region', 'amount'],
  },
  turns: [
    call('sh', {
      cmd: `awk -F, 'NR > 1 { sum[$2] += $3 } END { for (r in sum) print sum[r], r }' orders.csv | sort -rn`,
    }),
    call('submit_result', { result: { region: 'north', amount: 430 } }),
  ],
};

const FAILURE: Example = {
  prompt: 'Download the exchange rates to rates.json.',
  check: { command: 'test -s rates.json || { echo "rates.json is missing"; exit 1; }' },
  turns: [
    call('sh', { cmd: 'cat sources.txt' }),
    { text: 'I cannot: the workspace does not say where the rates are published.' },
  ],
};

const PARENT: Example = {
  prompt: 'Have the release notes reviewed, and mend what the review finds.',
  agent: 'lead',
  files: [{ path: 'NOTES.md', content: NOTES }],
  turns: [
    call('delegate', { prompt: REVIEW, agent: 'reviewer', files: ['NOTES.md'] }),
    edit(
      'NOTES.md',
      'Removed the --legacy flag.',
      '**Breaking:** --legacy is gone. Use --format v1.',
    ),
    { text: 'The reviewer found one gap, and the notes now say what replaces `--legacy`.' },
  ],
};

const CHILD: Example = {
  prompt: REVIEW,
  turns: [
    call('read_file', { path: 'NOTES.md' }),
    { text: 'Removing `--legacy` breaks scripts, and the notes do not say what replaces it.' },
  ],
};

const APPROVAL: Example = {
  prompt: 'Remove the old exports.',
  files: ['2024', '2025'].map((year) => ({ path: `exports/${year}.csv`, content: ORDERS })),
  approvals: { 'sh(rm *)': 'ask' },
  turns: [
    call('sh', { cmd: 'ls -l exports' }),
    { text: 'Both files are from earlier years.', ...call('sh', { cmd: 'rm -rv exports' }) },
    ({ messages }) => ({ text: `That step has ended with:\n\n${fence(messages.at(-1)?.content)}` }),
  ],
};

const NIGHTLY: Example = {
  prompt: 'Say how much disk the workspace takes.',
  turns: [call('sh', { cmd: 'du -sh .' }), { text: 'It takes next to nothing.' }],
};

const CONVERSATION: Example[] = [
  {
    prompt: 'How should a client retry a request that has failed?',
    turns: [
      {
        reasoning:
          'The usual answer is exponential backoff with jitter. A table makes it concrete.',
        text: 'Wait longer after each failure, and add some **jitter**, so that clients do not all come back at once.\n\n| Attempt | Waits up to |\n| --- | --- |\n| 1 | 1 s |\n| 2 | 2 s |\n| 3 | 4 s |\n\nRetry only what is safe to do twice.',
      },
    ],
  },
  {
    prompt: 'Write that as a function, in backoff.js.',
    turns: [
      call('write_file', {
        path: 'backoff.js',
        content: 'export const backoff = (attempt) => Math.random() * 1000 * 2 ** (attempt - 1);\n',
      }),
      {
        text: 'It is in `backoff.js`, and gives milliseconds:\n\n```js\nfor (let attempt = 1; !(await send()); attempt++) {\n  await sleep(backoff(attempt));\n}\n```',
      },
    ],
  },
];

/** The chat lists only the sessions that have a title. */
const CHAT = { name: 'retries', title: 'How to retry a request' };

const CONVERSING = CONVERSATION.map((example) => ({ ...example, session: CHAT.name }));
const STARTED = [...CONVERSING, RESULT, FAILURE, PARENT, APPROVAL, PATCH];

export const EXAMPLES = [...STARTED, CHILD, NIGHTLY];

export const EXAMPLE_AGENTS = {
  lead: { description: 'Hands parts of a task to other agents', tools: ['*', 'delegate'] },
  reviewer: { description: 'Reads, and changes nothing', tools: ['read_file', 'search_files'] },
};

export function fence(text: string | null | undefined): string {
  return `~~~~text\n${text?.trim() ?? ''}\n~~~~`;
}

export async function startExamples({ jobs, schedules, sessions }: Errand): Promise<void> {
  const toRequest = ({ turns: _turns, ...request }: Example): NewJob => ({
    ...request,
    model: EXAMPLE_MODEL,
  });
  await schedules.create({ name: 'disk-report', cron: '*/10 * * * *', job: toRequest(NIGHTLY) });
  await sessions.create(CHAT);
  for (const example of STARTED) await jobs.create(toRequest(example));
}
