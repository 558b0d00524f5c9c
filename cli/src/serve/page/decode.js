// The Decode view. The service takes each ID apart; here IDs stay strings.

import { call, messageOf, Problem } from "./api.js";
import { byId, entry, fieldsOfBits, input, make, setText, typed } from "./dom.js";
import { counted, localTime, localZone } from "./format.js";

/** @typedef {import("./api.js").Layout} Layout */

const MAX_SHOWN = 100;
const TYPING_PAUSE_MS = 120;
const OURS = "";
const CUSTOM = "custom";
/** From Discord's API documentation. */
const EXAMPLE = { layout: "discord", id: "175928847299117063" };

const pasted = typed("ids", HTMLTextAreaElement);
const picker = typed("layout", HTMLSelectElement);
const custom = { layout: input("custom-bits"), epoch: input("custom-epoch"), tick: input("custom-tick") };
let running = new AbortController();
let pause = 0;

/** @param {import("./api.js").Layouts} layouts */
export function startDecode({ namespace, presets }) {
  picker.append(
    new Option(`This service (${namespace.name})`, OURS),
    ...presets.map((preset) => new Option(preset.name, preset.name)),
    new Option("Custom…", CUSTOM),
  );
  custom.layout.value = namespace.name;
  custom.epoch.value = namespace.epoch;
  custom.tick.value = `${namespace.tick_ms}ms`;
  byId("decode").addEventListener("input", () => {
    running.abort();
    clearTimeout(pause);
    pause = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  byId("example").addEventListener("click", () => show(EXAMPLE.id, EXAMPLE.layout));
  byId("mint").addEventListener("click", mint);
  refresh();
}

/**
 * @param {string} ids
 * @param {string} layout
 */
function show(ids, layout) {
  pasted.value = ids;
  picker.value = layout;
  refresh();
}

async function mint() {
  try {
    const [id] = /** @type {string[]} */ (await call("v1/ids", {}, { method: "POST" }));
    const earlier = picker.value === OURS ? pasted.value : "";
    show(`${id}\n${earlier}`.trim(), OURS);
  } catch (error) {
    setText(byId("decode-note"), `Can't mint: ${messageOf(error)}`);
  }
}

async function refresh() {
  running.abort();
  const { signal } = (running = new AbortController());
  const isCustom = picker.value === CUSTOM;
  for (const field of Object.values(custom)) /** @type {HTMLElement} */ (field.parentElement).hidden = !isCustom;
  const choice = isCustom
    ? { layout: custom.layout.value, epoch: custom.epoch.value, tick: custom.tick.value }
    : { layout: picker.value };

  const { ids, notes } = split(pasted.value);
  /** @type {HTMLElement[]} */
  let cards;
  try {
    const { layout } = /** @type {import("./api.js").Plan} */ (await call("v1/plan", choice, { signal }));
    cards = await Promise.all(ids.map((id) => decode(id, layout, choice, signal)));
  } catch (error) {
    cards = [make("li", "notice", messageOf(error))];
  }
  if (signal.aborted) return;
  byId("decoded").replaceChildren(...cards);
  setText(byId("decode-note"), notes.join(" "));
}

/**
 * Finds the IDs in pasted text. JSON.parse would round those without quotes.
 * @param {string} text
 */
function split(text) {
  const [first, ...rest] = text.trim().split("\n");
  const hasHeader = rest.length > 0 && !/\d/.test(first);
  const words = (hasHeader ? rest.join("\n") : text).match(/[^\s,;"'`[\]]+/g) ?? [];
  const notes = hasHeader ? ["Skipped the header line."] : [];
  if (words.length === 0) notes.push("Paste an ID to see when it was made, and by which worker.");
  if (words.length > MAX_SHOWN) {
    notes.push(`Showing the first ${MAX_SHOWN} of ${counted(words.length, "ID")}; "snowmint decode" takes any number.`);
  }
  return { ids: words.slice(0, MAX_SHOWN), notes };
}

/**
 * @param {string} id
 * @param {Layout} layout
 * @param {import("./api.js").Query} choice
 * @param {AbortSignal} signal
 */
async function decode(id, layout, choice, signal) {
  // A browser would read "." and ".." as steps in the path, and a long paste would overflow the URL.
  const shown = [...id].length > 80 ? `${[...id].slice(0, 80).join("")}…` : id;
  const refusal = (/** @type {string} */ why) => make("li", "card", make("p", "id", shown), make("p", "error", why));
  if (/^\.\.?$/.test(id) || shown !== id) return refusal("This is not an ID.");
  try {
    return card(await call(`v1/ids/${encodeURIComponent(id)}`, choice, { signal }), layout);
  } catch (error) {
    if (error instanceof Problem && error.status === 400) return refusal(error.message);
    throw error;
  }
}

/**
 * @param {import("./api.js").Decoded} decoded
 * @param {Layout} layout
 */
function card(decoded, layout) {
  const digits = BigInt(decoded.id).toString(2).padStart(64, "0");
  const cells = fieldsOfBits(layout).map((field, at) => make("span", digits[at] === "1" ? `${field} set` : field, digits[at]));
  const bits = make("div", "bits", ...cells);
  bits.setAttribute("aria-hidden", "true");
  const low = [
    entry("worker", `Worker · ${counted(layout.worker_bits, "bit")}`, String(decoded.worker)),
    entry("sequence", `Sequence · ${counted(layout.sequence_bits, "bit")}`, String(decoded.sequence)),
  ];
  const fields = make(
    "dl",
    "fields",
    entry("time", `Time in UTC · ${counted(layout.time_bits, "bit")}`, decoded.created_at),
    entry("time", `Local time · ${localZone}`, localTime(decoded.created_at)),
    ...(layout.worker_is_lowest ? low.reverse() : low),
  );
  return make("li", "card", make("p", "id", decoded.id), bits, fields);
}
