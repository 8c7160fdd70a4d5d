import { BarController, BarElement, CategoryScale, Chart, LinearScale, Tooltip } from 'chart.js';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { formatDay } from '../lib/format.js';
import { language, theme } from '../lib/preferences.js';
import { t } from './texts.js';
import type { Series } from './totals.js';

Chart.register(BarController, BarElement, CategoryScale, LinearScale, Tooltip);

/** usage.css has this many colours, of which the last is grey. */
export const MAX_SERIES = 6;

const DARK = matchMedia('(prefers-color-scheme: dark)');

interface DailyChartProps {
  title: string;
  days: string[];
  series: Series[];
  format: (value: number) => string;
  /** Whether the axis has only whole numbers. */
  isCount: boolean;
}

/** Stacked bars, one for each day. */
export function DailyChart(props: DailyChartProps): VNode {
  const { title, series } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const legend = useRef<HTMLUListElement>(null);
  const [isSystemDark, setSystemDark] = useState(DARK.matches);
  useEffect(() => {
    const follow = (): void => setSystemDark(DARK.matches);
    DARK.addEventListener('change', follow);
    return () => DARK.removeEventListener('change', follow);
  }, []);

  // A canvas cannot use the style sheet, so it is drawn again in the colours that the page has now.
  useEffect(() => {
    if (!canvas.current || !legend.current) return undefined;
    const colours = [...legend.current.children].map(
      (item) => getComputedStyle(item, '::before').backgroundColor,
    );
    const chart = draw(canvas.current, props, colours);
    return () => chart.destroy();
  }, [series, isSystemDark, theme.value, language.value]);

  return (
    <figure class="stack">
      <div class="usage-chart">
        <canvas ref={canvas} role="img" aria-label={t.chart(title)} />
      </div>
      <ul ref={legend} class="usage-legend">
        {series.map(({ name = t.others }) => (
          <li>{name}</li>
        ))}
      </ul>
    </figure>
  );
}

function draw(
  canvas: HTMLCanvasElement,
  { days, series, format, isCount }: DailyChartProps,
  colours: string[],
): Chart {
  const { color, borderColor, fontFamily } = getComputedStyle(canvas);
  Chart.defaults.font.family = fontFamily;
  const axis = { stacked: true, border: { display: false } };
  return new Chart(canvas, {
    type: 'bar',
    data: {
      labels: days.map((day) => formatDay(day)),
      datasets: series.map(({ name = t.others, values }, index) => ({
        label: name,
        data: values,
        backgroundColor: colours[index],
        maxBarThickness: 36,
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      scales: {
        x: {
          ...axis,
          grid: { display: false },
          ticks: { color, maxRotation: 0, autoSkipPadding: 24 },
        },
        y: {
          ...axis,
          grid: { color: borderColor, drawTicks: false },
          ticks: {
            color,
            padding: 8,
            maxTicksLimit: 5,
            precision: isCount ? 0 : undefined,
            callback: (value) => format(Number(value)),
          },
        },
      },
      plugins: {
        tooltip: {
          boxPadding: 4,
          filter: ({ raw }) => raw !== 0,
          callbacks: { label: ({ dataset, raw }) => `${dataset.label}  ${format(Number(raw))}` },
        },
      },
    },
  });
}
