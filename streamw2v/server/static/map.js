import { show, svg, tokenButton } from "./dom.js";

const MARGIN = 22;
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
  const boxes = labels.map((label) => ({ half: { x: label.offsetWidth / 2 + 3, y: label.offsetHeight / 2 + 3 } }));
  for (const axis of ["x", "y"]) {
    const values = points.map((point) => point[axis]);
    const [low, range] = [Math.min(...values), Math.max(...values) - Math.min(...values)];
    values.forEach((value, at) => (boxes[at][axis] = size[axis] * (range ? 0.08 + (0.84 * (value - low)) / range : 0.5)));
  }
  separate(boxes, size);
  boxes.forEach((box, at) => {
    labels[at].style.translate = `${Math.round(box.x - box.half.x + 3)}px ${Math.round(box.y - box.half.y + 3)}px`;
    const to = boxes[items[at].link];
    lines.append(svg("line", { x1: box.x, y1: box.y, x2: to.x, y2: to.y }));
  });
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

/** Push overlapping labels apart along the shorter way out, and keep them on the map. */
function separate(boxes, size) {
  for (let round = 0; round < 200; round++) {
    boxes.forEach((a, at) => {
      for (const b of boxes.slice(at + 1)) {
        const overlap = (axis) => a.half[axis] + b.half[axis] - Math.abs(a[axis] - b[axis]);
        const axis = overlap("x") < overlap("y") ? "x" : "y";
        const push = (Math.max(overlap(axis), 0) / 2) * (a[axis] < b[axis] ? 1 : -1);
        a[axis] -= push;
        b[axis] += push;
      }
      for (const axis of ["x", "y"]) {
        const edge = a.half[axis] + MARGIN / 2;
        a[axis] = Math.min(Math.max(a[axis], edge), size[axis] - edge);
      }
    });
  }
}
