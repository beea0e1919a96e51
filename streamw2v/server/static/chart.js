import { compact, duration, html, svg } from "./dom.js";

const BUCKETS = 120;

/** Draw one field of the points, under its latest value. */
export function drawChart(card, points, field, unit, { now, fromZero = true }) {
  const known = points.filter((point) => point[field] !== null);
  const start = known[0]?.time ?? now;
  const span = Math.max(now - start, 1);
  const series = averaged(known.map((point) => [(point.time - start) / span, point[field]]));
  const values = series.map(([, value]) => value);
  const [low, high] = roundRange(fromZero ? 0 : Math.min(...values), Math.max(...values));
  const line = series.map(([x, value]) => `${100 * x},${100 - (100 * (value - low)) / (high - low)}`);
  const plot = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  plot.append(svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }));
  if (line.length) {
    plot.append(
      svg("path", { class: "area", d: `M${line.join("L")}V100H0Z` }),
      svg("path", { class: "line", d: `M${line.join("L")}h0` }),
    );
  }
  const labels = (name, ...texts) => html("div", { class: name }, ...texts.map((text) => html("span", {}, text)));
  card.replaceChildren(
    card.firstElementChild,
    html("p", { class: "value" }, html("b", {}, known.length && unit ? compact(known.at(-1)[field]) : "–"), ` ${unit ?? "not known"}`),
    plot,
    ...(line.length ? [labels("y", compact(high), compact(low)), labels("x", `${duration(span)} ago`, "now")] : []),
  );
}

function averaged(series) {
  const buckets = new Map();
  for (const [x, value] of series) {
    const key = Math.round(x * BUCKETS);
    const [sum, count] = buckets.get(key) ?? [0, 0];
    buckets.set(key, [sum + value, count + 1]);
  }
  return [...buckets].map(([key, [sum, count]]) => [key / BUCKETS, sum / count]);
}

function roundRange(low, high) {
  const step = 10 ** Math.floor(Math.log10(high - low || 1));
  return [Math.floor(low / step) * step, (Math.floor(high / step) + 1) * step];
}
