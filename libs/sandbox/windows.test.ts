import { expect, test } from '@jest/globals';
import { planStart, withSystemVariables } from './windows.js';

test.each([
  ['echo a\necho b', 'C:\\app', /only one line/],
  [`echo ${'a'.repeat(8000)}`, 'C:\\app', /at most 8000/],
  [['C:\\tool\\run.cmd', 'a"&del b'], 'C:\\app', /batch file/],
  ['del a.txt', '\\\\host\\share', /drive letter/],
])('a line that cmd.exe would get wrong is refused (%#)', (line, folder, why) => {
  expect(() => planStart(line, folder, {})).toThrow(why);
});

test("of errand's variables only the system's pass, and a name's case makes no second one", () => {
  const system = { Path: 'C:\\a', 'ProgramFiles(x86)': 'C:\\b', ERRAND_MODEL_KEY: 'secret' };
  expect(withSystemVariables({ path: 'C:\\own' }, system)).toEqual({
    PATH: 'C:\\own',
    'PROGRAMFILES(X86)': 'C:\\b',
  });
});
