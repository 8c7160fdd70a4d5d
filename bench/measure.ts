export type Task = () => Promise<unknown>;

export async function timeTask(task: Task): Promise<number> {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

/** The median of the figures that `sample` gives, taken one after another. */
export async function sampleMedian(count: number, sample: () => Promise<number>): Promise<number> {
  const figures: number[] = [];
  while (figures.length < count) figures.push(await sample());
  return median(figures);
}

export function median(figures: number[]): number {
  return figures.toSorted((a, b) => a - b)[figures.length >> 1] ?? Number.NaN;
}

export function print(name: string, ...figures: string[]): void {
  process.stdout.write(`${name.padEnd(38)}${figures.map((cell) => cell.padStart(9)).join('')}\n`);
}

export async function measureRate(count: number, atOnce: number, task: Task): Promise<number> {
  let left = count;
  const lane = async (): Promise<void> => {
    while (left-- > 0) await task();
  };
  const took = await timeTask(() => Promise.all(Array.from({ length: atOnce }, lane)));
  return (count / took) * 1000;
}
