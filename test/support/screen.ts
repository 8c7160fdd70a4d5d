import xterm from '@xterm/headless';

export interface Screen {
  isTTY: true;
  columns: number;
  rows: number;
  /** All that was written. */
  bytes: string;
  write: (text: string) => void;
  /** What a person sees, with the rows that have scrolled away. */
  text: () => Promise<string>;
  resize: (columns: number) => Promise<void>;
}

/** A terminal emulator, which shows what the bytes do to a screen. */
export function openScreen(columns: number, rows: number): Screen {
  const terminal = new xterm.Terminal({
    cols: columns,
    rows,
    convertEol: true,
    allowProposedApi: true,
  });
  const screen: Screen = {
    isTTY: true,
    columns,
    rows,
    bytes: '',
    write(text) {
      screen.bytes += text;
      terminal.write(text);
    },
    async text() {
      await new Promise<void>((resolve) => terminal.write('', resolve));
      const { active } = terminal.buffer;
      const lines = Array.from({ length: active.length }, (_, at) => active.getLine(at));
      return lines
        .map((line) => line?.translateToString(true))
        .join('\n')
        .trimEnd();
    },
    async resize(width) {
      await screen.text();
      terminal.resize((screen.columns = width), rows);
    },
  };
  return screen;
}
