import escapeHtml from 'escape-html';
import { formatMoney } from '../../platform/values/money.js';

// Heights are in pixels and widths in per cent, so a chart fits any screen while its text keeps its size.
const HEIGHT = 180;
const PLOT = { top: 10, bottom: 155 };
/** Grid lines fall on round amounts, with about this many gaps between them. */
const GRID_GAPS = 4;
/** As many labels as fit on a phone. */
const BARS_PER_LABEL = 7;

/** For the style sheet of a page with a chart. The margin holds the amounts. */
export const CHART_STYLE = `
.chart { display: block; width: calc(100% - 80px); margin-left: 80px; overflow: visible; font-size: 11px; fill: currentColor }
.legend { margin: 0; font-size: 12px; text-align: right }
.legend svg { margin: 0 4px 0 12px }`;

interface BarChart {
  currency: string;
  series: { name: string; color: string }[];
  /** Each has a signed amount in minor units for each series. */
  bars: { label: string; amounts: number[] }[];
  description: string;
}

/** Stacked bars as HTML, with money in above the line and money out below it. All its text is escaped. */
export function barChart(chart: BarChart): string {
  const { currency, series, bars, description } = chart;
  const extreme = (side: typeof Math.max): number =>
    side(...bars.map(({ amounts }) => amounts.reduce((height, amount) => height + side(amount, 0), 0)));
  const [highest, lowest] = [extreme(Math.max), extreme(Math.min)];
  const step = roundStep((highest - lowest) / GRID_GAPS);
  const top = Math.max(Math.ceil(highest / step), lowest < 0 ? 0 : 1) * step;
  const y = (amount: number): number => PLOT.top + ((top - amount) / (top - lowest)) * (PLOT.bottom - PLOT.top);

  const parts: string[] = [];
  for (let amount = top; amount >= lowest; amount -= step) {
    const height = y(amount).toFixed(1);
    parts.push(
      `<line x2="100%" y1="${height}" y2="${height}" stroke="currentColor" opacity="${amount === 0 ? 1 : 0.2}"/>`,
      label('-8', y(amount) + 4, 'end', formatMoney(amount, currency).replace(/\.0+$/, '')),
    );
  }
  parts.push(...bars.flatMap((bar, index) => column(chart, bar, index, y)));
  const legend = series.map(
    ({ name, color }) =>
      `<svg width="10" height="10"><rect width="10" height="10" fill="${color}"/></svg>${escapeHtml(name)}`,
  );
  return `<p class="legend" aria-hidden="true">${legend.join('')}</p>
<svg class="chart" height="${HEIGHT}" role="img" aria-label="${escapeHtml(description)}">${parts.join('')}</svg>`;
}

function column(
  { currency, series, bars }: BarChart,
  bar: BarChart['bars'][number],
  index: number,
  y: (amount: number) => number,
): string[] {
  const across = (slots: number): string => `${((100 * slots) / bars.length).toFixed(2)}%`;
  const reached = { above: 0, below: 0 };
  const boxes = series.flatMap(({ name, color }, place) => {
    const amount = bar.amounts[place] ?? 0;
    const side = amount > 0 ? 'above' : 'below';
    const from = y(reached[side]);
    reached[side] += amount;
    const to = y(reached[side]);
    const [top, height] = [Math.min(from, to).toFixed(1), Math.abs(from - to).toFixed(1)];
    const box = `x="${across(index + 0.1)}" width="${across(0.8)}" y="${top}" height="${height}"`;
    const title = escapeHtml(`${bar.label}, ${name}: ${formatMoney(amount, currency)}`);
    return amount === 0 ? [] : `<rect ${box} fill="${color}"><title>${title}</title></rect>`;
  });
  return index % BARS_PER_LABEL === 0 ? [...boxes, label(across(index + 0.5), HEIGHT - 8, 'middle', bar.label)] : boxes;
}

/** The first of 1, 2, 5, 10, 20 and so on that is at least this large. */
function roundStep(atLeast: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(atLeast, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= atLeast) ?? 10);
}

function label(x: string, y: number, anchor: string, text: string): string {
  return `<text x="${x}" y="${y.toFixed(1)}" text-anchor="${anchor}">${escapeHtml(text)}</text>`;
}
