import { drawChart } from "./chart.js";
import { $, compact, duration, html, show, tokenButton } from "./dom.js";
import { drawMap } from "./map.js";

const POLL_MS = 2000;
const LISTED = 12;
const MAX_POINTS = 3600;

let points = [];
let neighbourhood = [];
let timer;

/** The answer's JSON. A refusal is thrown with the server's reason and status. */
async function get(path, parameters) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`dashboard/${path}?${new URLSearchParams(parameters)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(30_000),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    if (error.status === 401) return askForToken();
    showStatus("down", error.status ? error.message : "Cannot reach the server");
  }
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MS);
}

async function refresh() {
  const activity = await get("activity", { since: points.at(-1)?.time ?? 0 });
  points = [...points, ...activity.points].slice(-MAX_POINTS);
  document.querySelector("main").hidden = false;
  showSummary(activity);
  showCharts(activity);
  showChanges(activity);
  if (!currentQuery() && activity.example) history.replaceState(null, "", linkTo(activity.example));
  await search();
}

function showStatus(state, text) {
  $("status").className = state;
  $("status").textContent = text;
}

function showSummary({ info, problem }) {
  showStatus(problem ? "warn" : "up", problem ?? (info.role === "daemon" ? "Live" : `Replica of snapshot ${info.snapshot}`));
  const totals = {
    [{ graph: "nodes", sessions: "items" }[info.kind] ?? "words"]: info.published,
    dimensions: info.vector_size,
    records: info.records,
    tokens: info.tokens,
    rejected: info.rejected,
  };
  const entry = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", { title: value }, compact(value)));
  show($("totals"), Object.entries(totals).map(entry));
}

function showCharts({ info, time: now, lag_unit }) {
  const counted = info.kind === "words" ? "tokens" : "records";
  const live = info.role === "daemon";
  drawChart($("throughput"), points, `${counted}_per_second`, `${counted}/s${live ? "" : " between snapshots"}`, { now });
  drawChart($("lag"), points, "lag", lag_unit && `${lag_unit} unread`, { now });
  drawChart($("loss"), points, "loss", "per pair, before learning", { now, fromZero: false });
  $("lag").hidden = $("loss").hidden = !live;
}

function showChanges({ arrivals, moves, time: now }) {
  const ago = (time) => `${duration(now - time)} ago`;
  $("arrivals-note").textContent = arrivals.length ? `latest ${ago(arrivals[0].time)}` : "";
  show($("arrivals"), arrivals.map(({ token, time }) => tokenButton(token, { title: `${token}, ${ago(time)}` })));
  $("moves-note").textContent = moves?.tokens.length ? `cosine distance over ${duration(now - moves.since)}` : "";
  const list = (name, tokens) => html("span", { class: name }, ...tokens.map((token) => tokenButton(token)));
  const row = ({ token, distance, was, now }) =>
    html("li", {}, tokenButton(token), html("data", {}, distance.toFixed(2)), html("p", {}, list("was", was), list("now", now)));
  show($("moves"), moves?.tokens.map(row) ?? []);
}

const currentQuery = () => new URLSearchParams(location.hash.slice(1)).get("q");
const linkTo = (query) => `#${new URLSearchParams({ q: query })}`;

async function search() {
  const query = currentQuery();
  if (!query) return;
  if (document.activeElement !== $("query")) $("query").value = query;
  const [result, senses] = await Promise.all([
    get("map", { query }).catch((error) => error),
    get("senses", { query }).catch(() => null),
  ]);
  if (query !== currentQuery()) return;
  const failed = result instanceof Error;
  if (failed && !result.status) return; // the status line reports an outage, and the last answer stays
  $("search-note").textContent = failed ? result.message : "";
  neighbourhood = failed ? [] : result;
  const row = ({ token, similarity }) =>
    html("li", { "--share": Math.max(similarity, 0) }, tokenButton(token), html("data", {}, similarity.toFixed(3)));
  show($("neighbours"), neighbourhood.slice(1, 1 + LISTED).map(row));
  drawMap($("map"), neighbourhood);
  showSenses(senses);
}

function showSenses(found) {
  $("senses").hidden = !found;
  if (!found) return;
  const { word, picked, senses } = found;
  $("senses-note").textContent = `of “${word}”; ${picked === null ? "type a context after it to pick one" : "the marked one fits your text"}`;
  const row = ({ sense, share, neighbours }) =>
    html("li", { "--share": share, "aria-current": sense === picked },
      html("data", {}, `${Math.round(100 * share)}%`), html("p", {}, ...neighbours.map(({ token }) => tokenButton(token))));
  show($("sense-list"), senses.map(row));
}

function askForToken() {
  if (sessionStorage.getItem("token")) $("sign-in-note").textContent = "The server refused that token.";
  showStatus("warn", "Locked");
  document.querySelector("main").hidden = true;
  $("sign-in").hidden = false;
  $("secret").focus();
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("secret").value.trim());
  $("sign-in").reset();
  $("sign-in").hidden = true;
  poll();
});
$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  if ($("query").value.trim()) location.hash = linkTo($("query").value.trim());
});
document.addEventListener("click", ({ target }) => {
  if (target.dataset.token === undefined) return;
  location.hash = linkTo(target.dataset.token);
  $("search").scrollIntoView({ block: "nearest", behavior: "smooth" });
});
addEventListener("hashchange", search);
addEventListener("resize", () => drawMap($("map"), neighbourhood));
poll();
