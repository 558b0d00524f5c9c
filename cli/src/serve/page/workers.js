// The Workers view: who holds which worker, and for how long.

import { byId, entry, make, patch, say, setText } from "./dom.js";
import { counted, day, grouped, span } from "./format.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./api.js").Worker} Worker */
/** @typedef {Worker & {kind: string, left: string, isOurs: boolean}} Row */

const MAX_SQUARES = 1024;
const FEW_SQUARES = 128;
const MAX_ROWS = 200;
/** A square that stands for several workers shows the first of these that it has. */
const KINDS = ["pinned", "held", "expired", "fenced", "retired", "free"];
const ALWAYS_IN_LEGEND = ["free", "held", "pinned", "expired"];

const map = byId("map");
/** The workers that aren't free, for each square. */
let squares = /** @type {Row[][]} */ ([]);
let scale = { first: 0, last: 0, perSquare: 1 };
let chosen = /** @type {number | undefined} */ (undefined);

map.addEventListener("pointerover", ({ target }) => {
  if (target instanceof Element && target !== map) choose([...map.children].indexOf(target));
});
map.addEventListener("focus", () => choose(chosen ?? Math.max(0, squares.findIndex((rows) => rows.length > 0))));
map.addEventListener("keydown", (event) => {
  const columns = getComputedStyle(map).gridTemplateColumns.split(" ").length;
  const at = chosen ?? 0;
  /** @type {Record<string, number>} */
  const moves = {
    ArrowLeft: at - 1,
    ArrowRight: at + 1,
    ArrowUp: at - columns,
    ArrowDown: at + columns,
    Home: 0,
    End: squares.length - 1,
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  if (moves[event.key] in squares) choose(moves[event.key]);
});

/** @param {Status} status */
export function showWorkers(status) {
  const { namespace, registry } = status;
  patch(byId("replica"), [
    entry("", "Namespace", namespace.name),
    entry("", "Layout", namespace.layout.name),
    entry("", "Ends", day(status.layout_ends_at)),
    entry("", "This replica", status.state === "coasting" ? `coasting, ${span(status.lag)} late` : status.state),
    entry("", status.workers.length === 1 ? "Its worker" : "Its workers", status.workers.join(", ") || "none"),
    entry("", "IDs issued", grouped(status.issued)),
  ]);
  say("registry-error", status.registry_error ? `Can't read the registry: ${status.registry_error}` : "");
  byId("registry").classList.toggle("stale", !registry);
  byId("registry").hidden = !registry && squares.length === 0;
  if (!registry) return;

  const rows = registry.workers
    .map((worker) => describe(worker, Date.parse(registry.now), status.workers))
    .filter((row) => row.kind !== "free")
    .sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || a.worker - b.worker);
  showMap(rows, namespace.first_worker, namespace.last_worker);
  showLegend(rows, namespace.last_worker - namespace.first_worker + 1);
  patch(byId("holders"), rows.slice(0, MAX_ROWS).map(tableRow));
  say("holders-note", rows.length > MAX_ROWS ? `And ${grouped(rows.length - MAX_ROWS)} more; "snowmint status" lists them all.` : "");
}

/**
 * @param {Worker} worker
 * @param {number} now
 * @param {number[]} ours
 * @returns {Row}
 */
function describe(worker, now, ours) {
  const seconds = (Date.parse(worker.reserved_until) - now) / 1000;
  const isPinned = worker.pinned && worker.state !== "retired";
  let left = seconds > 0 ? span(seconds) : `${span(seconds)} ago`;
  if (worker.state === "retired" || worker.state === "free") left = "–";
  return { ...worker, kind: isPinned ? "pinned" : worker.state, left, isOurs: ours.includes(worker.worker) };
}

/** @param {Row} row */
const stateOf = (row) => (row.kind === "pinned" ? `pinned, ${row.state}` : row.state);

/** @param {string} kind */
const square = (kind) => make("span", `square ${kind}`);

/** @param {Row} row */
function tableRow(row) {
  const holder = make("td", "");
  if (row.holder) {
    holder.append(make("bdi", "", row.holder.host), make("small", "", ` pid ${row.holder.pid}${row.isOurs ? " · this replica" : ""}`));
  }
  const state = make("td", "", square(row.kind), stateOf(row));
  return make("tr", "", make("td", "", String(row.worker)), state, holder, make("td", row.far_ahead ? "error" : "", row.left));
}

/**
 * @param {Row[]} rows
 * @param {number} total
 */
function showLegend(rows, total) {
  const items = [...new Set([...ALWAYS_IN_LEGEND, ...KINDS])].flatMap((kind) => {
    const count = kind === "free" ? total - rows.length : rows.filter((row) => row.kind === kind).length;
    const isShown = count > 0 || ALWAYS_IN_LEGEND.includes(kind);
    return isShown ? [make("li", "", square(kind), make("b", "", grouped(count)), ` ${kind}`)] : [];
  });
  patch(byId("legend"), items);
}

/**
 * @param {Row[]} rows In the order of KINDS.
 * @param {number} first
 * @param {number} last
 */
function showMap(rows, first, last) {
  const total = last - first + 1;
  scale = { first, last, perSquare: Math.ceil(total / MAX_SQUARES) };
  squares = Array.from({ length: Math.ceil(total / scale.perSquare) }, () => []);
  for (const row of rows) squares[Math.floor((row.worker - first) / scale.perSquare)]?.push(row);
  map.classList.toggle("few", squares.length <= FEW_SQUARES);
  patch(map, squares.map((inside, at) => square(`${inside[0]?.kind ?? "free"}${at === chosen ? " chosen" : ""}`)));
  showChosen();
}

/** @param {number} at */
function choose(at) {
  map.querySelector(".chosen")?.classList.remove("chosen");
  map.children[at]?.classList.add("chosen");
  chosen = at;
  showChosen();
}

function showChosen() {
  const detail = byId("map-detail");
  if (chosen === undefined || !(chosen in squares)) {
    setText(detail, `A square is ${counted(scale.perSquare, "worker")}. Point at one, or use the arrow keys.`);
    return;
  }
  const from = scale.first + chosen * scale.perSquare;
  const to = Math.min(from + scale.perSquare - 1, scale.last);
  const lines = squares[chosen].slice(0, 3).map((row) => {
    const holder = row.holder ? ` · ${row.holder.host}, pid ${row.holder.pid}` : "";
    return `Worker ${row.worker}: ${stateOf(row)}${holder}.`;
  });
  setText(detail, lines.join(" ") || (from === to ? `Worker ${from}: free.` : `Workers ${from} to ${to}: free.`));
}
