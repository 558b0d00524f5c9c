// The Bit budget view. Every number in it comes from the service.

import { call, messageOf } from "./api.js";
import { byId, fieldsOfBits, input, make, patch, say, setText } from "./dom.js";
import { counted, day, grouped } from "./format.js";

/** @typedef {import("./api.js").Layout} Layout */
/** @typedef {import("./api.js").Plan} Plan */

const USABLE_BITS = 63;
const USUAL_TICKS_MS = [1, 2, 4, 5, 10, 20, 50, 100, 250, 500, 1000];
const COPIED_FOR_MS = 1500;
const SHOWN_FITS = 6;

const sliders = [input("time-bits"), input("worker-bits"), input("sequence-bits")];
const [tick, epochSlider, epochDate] = [input("tick"), input("epoch"), input("epoch-date")];
let ticks = USUAL_TICKS_MS;
/** Kept apart from its controls, which would drop the time of day. */
let epoch = "";
/** The slider that moved last, and where all three stood before that. */
let moving = /** @type {HTMLInputElement | undefined} */ (undefined);
let resting = /** @type {string[]} */ ([]);
let isLoading = false;
let isOutdated = false;

/** @param {import("./api.js").Layouts} layouts */
export function startBudget({ namespace }) {
  const now = new Date();
  epochSlider.max = String(monthsSince1970(now.toISOString()));
  for (const slider of sliders) slider.addEventListener("input", () => makeRoomFor(slider));
  epochSlider.addEventListener("input", () => setEpoch(new Date(Date.UTC(1970, epochSlider.valueAsNumber)).toISOString()));
  epochDate.addEventListener("input", () => {
    if (!epochDate.value) return;
    epoch = epochDate.value;
    epochSlider.value = String(monthsSince1970(epoch));
  });
  byId("budget").addEventListener("input", refresh);
  byId("copy").addEventListener("click", copyCommand);
  adopt(namespace);
}

/** @param {string} time */
function monthsSince1970(time) {
  const date = new Date(time);
  return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
}

/** @param {string} time */
function setEpoch(time) {
  epoch = time;
  epochDate.value = day(time);
  epochSlider.value = String(monthsSince1970(time));
}

/** @param {Layout} layout */
function adopt(layout) {
  [layout.time_bits, layout.worker_bits, layout.sequence_bits].forEach((bits, at) => {
    sliders[at].max = String(Math.max(Number(sliders[at].max), bits));
    sliders[at].value = String(bits);
  });
  // A foreign layout may use the sign bit, which comes out of its time.
  sliders[0].valueAsNumber -= Math.max(0, usedBits() - USABLE_BITS);
  moving = undefined;
  ticks = [...new Set([...ticks, layout.tick_ms])].sort((a, b) => a - b);
  tick.max = String(ticks.length - 1);
  tick.value = String(ticks.indexOf(layout.tick_ms));
  setEpoch(layout.epoch);
  refresh();
}

const usedBits = () => sliders.reduce((sum, slider) => sum + slider.valueAsNumber, 0);

/**
 * A field that grows past the budget takes its bits from the others, the lowest first, and gives them back
 * as it shrinks again.
 * @param {HTMLInputElement} grown
 */
function makeRoomFor(grown) {
  if (grown !== moving) resting = sliders.map((slider) => slider.value);
  moving = grown;
  const others = sliders.filter((slider) => slider !== grown).reverse();
  for (const other of others) other.value = resting[sliders.indexOf(other)];
  for (const other of others) other.valueAsNumber -= Math.max(0, usedBits() - USABLE_BITS);
}

/** One request at a time, so that a drag shows results as it goes and ends on the last position. */
async function refresh() {
  showControls();
  isOutdated = true;
  if (isLoading) return;
  isLoading = true;
  byId("budget").setAttribute("aria-busy", "true");
  while (isOutdated) {
    isOutdated = false;
    await load();
  }
  isLoading = false;
  byId("budget").setAttribute("aria-busy", "false");
}

async function load() {
  const question = {
    layout: sliders.map((slider) => slider.value).join("/"),
    epoch,
    tick: `${ticks[tick.valueAsNumber]}ms`,
    years: input("need-years").value,
    workers: input("need-workers").value,
    rate: input("need-rate").value,
  };
  let trouble = "";
  try {
    showPlan(await call("v1/plan", question, {}));
  } catch (error) {
    trouble = messageOf(error);
  }
  say("budget-error", trouble);
  byId("outcome").hidden = trouble !== "";
  for (const figure of byId("goals").querySelectorAll("p")) figure.classList.toggle("stale", trouble !== "");
}

function showControls() {
  for (const slider of sliders) setText(byId(`${slider.id}-value`), counted(slider.valueAsNumber, "bit"));
  const tickText = `${grouped(ticks[tick.valueAsNumber])} ms`;
  setText(byId("tick-value"), tickText);
  tick.setAttribute("aria-valuetext", tickText);
  epochSlider.setAttribute("aria-valuetext", day(epoch));
}

/** @param {Plan} plan */
function showPlan(plan) {
  const cells = fieldsOfBits(plan.layout).map((field) => make("span", field === "unused" ? field : `${field} set`));
  patch(byId("budget-bits"), cells);
  const limits = `${counted(plan.workers, "worker")}, each with ${counted(plan.ids_per_second, "ID")} a second`;
  setText(byId("budget-summary"), `Until ${day(plan.ends_at)}: ${limits}.`);
  const years = `${grouped(plan.years_left)} years left of ${grouped(plan.years)}`;
  showGoal("years", day(plan.ends_at), years, plan.meets.years, "Ends too soon");
  showGoal("workers", grouped(plan.workers), "minting at once", plan.meets.workers, "Too few");
  const together = `for each worker; ${grouped(plan.total_ids_per_second)} for all`;
  showGoal("rate", grouped(plan.ids_per_second), together, plan.meets.rate, "Too slow");

  const fallsShort = Object.values(plan.meets).includes(false);
  const advice = plan.no_fit ?? "This layout falls short. The nearest that fit:";
  setText(byId("fits-title"), fallsShort ? advice : "Create a namespace with this layout");
  byId("fits").hidden = !fallsShort || plan.alternatives.length === 0;
  byId("fits").replaceChildren(...plan.alternatives.slice(0, SHOWN_FITS).map((fit) => suggestion(fit, plan.layout)));
  setText(byId("command"), plan.init);
}

/**
 * @param {string} name
 * @param {string} figure
 * @param {string} detail
 * @param {boolean | null} isMet
 * @param {string} shortfall
 */
function showGoal(name, figure, detail, isMet, shortfall) {
  const [figureLine, detailLine, verdict] = byId(`goal-${name}`).querySelectorAll("p");
  setText(figureLine, figure);
  setText(detailLine, detail);
  setText(verdict, isMet === null ? "No target" : isMet ? "Enough" : shortfall);
  verdict.dataset.met = String(isMet);
}

/**
 * @param {Layout} layout
 * @param {Layout} present
 */
function suggestion(layout, present) {
  const button = make("button", "", layout.name, layout.tick_ms === present.tick_ms ? "" : ` at ${layout.tick_ms} ms`);
  button.addEventListener("click", () => {
    adopt(layout);
    // The button is about to go, and the focus would go with it.
    byId("copy").focus();
  });
  return button;
}

async function copyCommand() {
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(byId("command").textContent ?? "");
  } catch {
    // Over plain HTTP, only loopback has a clipboard.
    getSelection()?.selectAllChildren(byId("command"));
    outcome = "Selected";
  }
  setText(byId("copy"), outcome);
  setTimeout(() => setText(byId("copy"), "Copy"), COPIED_FOR_MS);
}
