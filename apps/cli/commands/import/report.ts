import { endSentence, errorMessage } from '#base';

/** What an import tells its user at the end. */
export class Report {
  readonly imported: string[] = [];
  readonly kept: string[] = [];
  readonly leftOut: string[] = [];

  leaveOut(what: string, why: string): void {
    this.leftOut.push(`${what}: ${endSentence(why)}`);
  }

  /** Reads one thing. If that fails, it is listed as left out and the import goes on. */
  attempt<T>(what: string, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.leaveOut(what, errorMessage(error));
      return undefined;
    }
  }

  toString(): string {
    const sections: [string, string[]][] = [
      ['Imported:', this.imported],
      ['There already, and not changed:', this.kept],
      ['Left out:', this.leftOut],
    ];
    return sections
      .filter(([, lines]) => lines.length > 0)
      .map(([heading, lines]) => [heading, ...lines.map((line) => `  - ${line}`)].join('\n'))
      .join('\n\n');
  }
}
