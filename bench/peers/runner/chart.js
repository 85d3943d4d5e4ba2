// The results as an SVG of bars: a column for each measure, a band for each pattern.

import { ratios, SUBJECT } from "./table.js";

const WIDTH = 800;
const MARGIN = 20;
const BAR_MAX = 230;
const ROW = 24;
const COLUMNS = /** @type {const} */ ([
  { key: "cpu_ms_per_tick", title: "Server CPU, ms a tick", x: 170 },
  { key: "bytes_per_visible", title: "Bytes per visible player and period", x: 490 },
]);

/** @type {(x: number, y: number, content: string, attributes?: string) => string} */
const text = (x, y, content, attributes = "") => `<text x="${x}" y="${y}"${attributes}>${content}</text>`;
const BOLD = ' font-weight="bold"';
const FAINT = ' fill="#59636e"';

/** @param {import("./verdict.js").Verdict[]} verdicts */
export function chart(verdicts) {
  const all = verdicts.flatMap(({ runs }) => runs);
  const parts = [text(MARGIN, 32, SUBJECT, `${BOLD} font-size="16"`)];
  let y = 64;
  parts.push(...COLUMNS.map(({ x, title }) => text(x, y, title, BOLD)));
  for (const verdict of verdicts) {
    const { pattern, runs } = verdict;
    y += ROW + 6;
    parts.push(text(MARGIN, y, pattern, BOLD));
    parts.push(text(COLUMNS[0].x, y, ratios(verdict), FAINT));
    for (const run of runs) {
      y += ROW;
      parts.push(text(MARGIN, y, run.engine));
      const fill = run === runs[0] ? "#0969da" : "#8c959f";
      for (const { key, x } of COLUMNS) {
        const width = Math.round((10 * BAR_MAX * run[key]) / Math.max(...all.map((other) => other[key]))) / 10;
        parts.push(`<rect x="${x}" y="${y - 13}" width="${width}" height="17" fill="${fill}"/>`);
        parts.push(text(Math.round(x + width + 6), y, run[key].toFixed(run[key] < 100 ? 1 : 0)));
      }
    }
  }
  y += ROW + 10;
  parts.push(text(MARGIN, y, "Shorter is better. Every engine's CPU includes its neighbour search.", FAINT));

  const height = y + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"` +
      ' role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2328">',
    `<title>CPU and bytes of cellmesh and its peers: ${SUBJECT}</title>`,
    // An image cannot know its page's colours, so it brings its own ground.
    `<rect x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="6" fill="#f6f8fa" stroke="#d1d9e0"/>`,
    ...parts,
    "</svg>\n",
  ].join("\n");
}
