// CSAgent's filter of commands, on whole words and paths. It catches slips, and confines nothing.

const UNIX = [
  // Programs match only as whole words, and not as a folder in a path.
  /(?<![\w.%-])(sudo|dd|chmod|shutdown|reboot|mkfs(\.\w+)?)(?![\w./-])/,
  // Paths match only from the root, so `node_modules/x/bin/y`, `~/bin/z` and `$(pwd)/etc/` pass.
  /(?<![\w.~/*)}\]-])\/+(etc|usr\/bin|bin)\//,
];

const WINDOWS = [
  /(?<![\w.%-])(takeown|i?cacls|bcdedit|diskpart|runas|shutdown|reboot)(\.exe)?(?![\w.\\-])/,
  // `npm run format` and `dotnet format` pass, since this needs a drive or the first place.
  /(?:^|[&|(])[ @]*format(\.com)?(?![^ /])|(?<![\w.-])format(\.com)? +[a-z]:/,
  /(?<![\w.-])reg(\.exe)? +(add|delete|import)\b/,
  /(?<![\w.-])net(\.exe)? +(user?|localgroup|share)\b/,
  /[\\/](windows[\\/]+system(32)?|program files( \(x86\))?)[\\/]|%(systemroot|windir)%[\\/]+system/,
];

/** Programs that are refused only with certain switches, which may stand anywhere after them. */
const WINDOWS_SWITCHES = [
  { program: /(?<![\w.\\-])(del|erase)(?=[ /])/, switches: [/\/[fs](?![\w.\\-])/] },
  { program: /(?<![\w.\\-])(rd|rmdir)(?=[ /])/, switches: [/\/s(?![\w.\\-])/] },
  { program: /(?<![\w.-])attrib\b/, switches: [/ -r\b/, / -s\b/, / -h\b/] },
];

export function isDangerous(command: string, platform: NodeJS.Platform): boolean {
  const plain = command.toLowerCase().replace(/['"]/g, '');
  if (platform !== 'win32') return UNIX.some((pattern) => pattern.test(plain));
  const line = plain.replaceAll('^', '').replace(/\s+/g, ' ');
  return WINDOWS.some((pattern) => pattern.test(line)) || line.split(/[&|]/).some(hasSwitches);
}

function hasSwitches(command: string): boolean {
  return WINDOWS_SWITCHES.some(({ program, switches }) => {
    const at = command.search(program);
    return at >= 0 && switches.every((pattern) => pattern.test(command.slice(at)));
  });
}
