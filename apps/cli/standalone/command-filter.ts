/** Not inside a longer name, and not a folder on the way to one. */
const PROGRAM = /(?<![\w.%-])(sudo|dd|chmod|shutdown|reboot|mkfs(\.\w+)?)(?![\w./-])/;

/** From the root: `node_modules/x/bin/y`, `~/bin/z` and `$(pwd)/etc/` are the user's own. */
const SYSTEM_PATH = /(?<![\w.~/*)}\]-])\/+(etc|usr\/bin|bin)\//;

/** CSAgent's filter, on whole words and paths. It catches slips, and confines nothing. */
export function isDangerous(command: string): boolean {
  const plain = command.toLowerCase().replace(/['"]/g, '');
  return PROGRAM.test(plain) || SYSTEM_PATH.test(plain);
}
