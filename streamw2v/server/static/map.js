import { show, svg, tokenButton } from "./dom.js";

const GAP = 5;
let previous = new Map();

/** Place the query, which comes first, and its neighbours. A line joins each to the nearest one before it. */
export function drawMap(map, items) {
  const points = steadied(items);
  previous = new Map(points.map((point) => [point.token, point]));
  const labels = points.map(({ token }, rank) =>
    tokenButton(token, { class: rank ? "token" : "token query", "--near": 1 - rank / points.length }),
  );
  const lines = svg("svg", { "aria-hidden": true });
  show(map, points.length ? [lines, ...labels] : []);

  const size = { x: map.clientWidth, y: map.clientHeight };
  const [across, down] = ["x", "y"].map((axis) => scale(points.map((point) => point[axis]), size[axis]));
  const boxes = labels.map((label) => ({ width: label.offsetWidth, height: label.offsetHeight }));
  boxes.forEach((box, at) => {
    Object.assign(box, freePlace({ ...box, x: across[at], y: down[at] }, boxes.slice(0, at), size));
    labels[at].style.translate = `${Math.round(box.x - box.width / 2)}px ${Math.round(box.y - box.height / 2)}px`;
    const to = boxes[items[at].link];
    lines.append(svg("line", { x1: box.x, y1: box.y, x2: to.x, y2: to.y }));
  });
}

function scale(values, length) {
  const low = Math.min(...values);
  const range = Math.max(...values) - low;
  return values.map((value) => length * (range ? 0.08 + (0.84 * (value - low)) / range : 0.5));
}

/** A projection's axes have no fixed sign or order, so take those that move the last picture least. */
function steadied(items) {
  const turns = [1, -1].flatMap((a) =>
    [1, -1].flatMap((b) => [
      items.map(({ token, x, y }) => ({ token, x: a * x, y: b * y })),
      items.map(({ token, x, y }) => ({ token, x: a * y, y: b * x })),
    ]),
  );
  const moved = ({ token, x, y }) => Math.hypot(x - previous.get(token).x, y - previous.get(token).y);
  const cost = (points) => points.filter(({ token }) => previous.has(token)).reduce((sum, p) => sum + moved(p), 0);
  return turns.reduce((best, turn) => (cost(turn) < cost(best) ? turn : best));
}

/** Spiral outwards from where a label belongs, until it is on the map and covers no other. */
function freePlace(box, others, size) {
  const { width, height } = box;
  for (let step = 0; step < 10_000; step++) {
    const x = box.x + 4 * Math.sqrt(step) * Math.cos(2.4 * step);
    const y = box.y + 4 * Math.sqrt(step) * Math.sin(2.4 * step);
    const inside = Math.min(x, size.x - x) > width / 2 + GAP && Math.min(y, size.y - y) > height / 2 + GAP;
    const covers = (other) =>
      Math.abs(x - other.x) < (width + other.width) / 2 + GAP && Math.abs(y - other.y) < (height + other.height) / 2 + GAP;
    if (inside && !others.some(covers)) return { x, y };
  }
  return box;
}
