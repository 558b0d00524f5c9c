"use strict";
// Batches, and the async calls. Those poll the core between timers, so a wait ties up no thread.

const { setImmediate: yieldToEventLoop, setTimeout: sleep } = require("node:timers/promises");
const { addon, hot } = require("./addon.js");
const values = require("./values.js");

/** @import { Joined } from "./addon-types.js" */
/** @typedef {{number: number}} Slot */

/** The most that an async batch mints in one turn of the event loop. */
const IDS_PER_TURN = 8192;

/**
 * Cuts joined IDs apart into `ids`, from index `filled`, and returns the index after the last.
 * @param {Joined} joined
 * @param {string[]} ids
 * @param {number} filled
 */
function unpack(joined, ids, filled) {
  for (const text of joined) {
    let digits = 0;
    for (let start = 0; start < text.length; start += digits + 1) {
      // Numbers only grow, so the comma needs a search only when one has more digits than the last.
      if (text[start + digits] !== ",") digits = text.indexOf(",", start) - start;
      ids[filled++] = text.slice(start, start + digits);
    }
  }
  return filled;
}

/**
 * @param {Slot} slot
 * @param {number} count
 * @returns {string[]}
 */
function nextBatch(slot, count) {
  const joined = addon.nextBatch(slot.number, values.count("count", count, addon.MAX_BATCH));
  const ids = new Array(count);
  unpack(joined, ids, 0);
  return ids;
}

/**
 * @param {Slot} slot
 * @param {number} count
 */
async function nextBatchAsync(slot, count) {
  if (values.count("count", count, addon.MAX_BATCH) === 0) await waitUntilOpen(slot);
  /** @type {string[]} */
  const ids = [];
  while (ids.length < count) {
    if (ids.length > 0) await yieldToEventLoop();
    unpack(await nextRun(slot, Math.min(count - ids.length, IDS_PER_TURN)), ids, ids.length);
  }
  return ids;
}

/** @param {Slot} slot */
async function nextAsync(slot) {
  return hot.tryNext(slot.number) ?? (await nextRun(slot, 1))[0].slice(0, -1);
}

/**
 * Waits for between one and `max` IDs.
 * @param {Slot} slot
 * @param {number} max
 */
async function nextRun(slot, max) {
  const wait = addon.newWait();
  for (;;) {
    const polled = addon.poll(slot.number, wait, max);
    if (typeof polled !== "number") return polled;
    await sleep(polled);
  }
}

/** @param {Slot} slot */
async function waitUntilOpen(slot) {
  const wait = addon.newWait();
  for (let delay; (delay = addon.pollOpen(slot.number, wait)) !== null;) await sleep(delay);
}

/**
 * Opens a source that was made lazily, or closes it for good.
 * @param {import("./slot.js").Slot} slot
 */
async function opened(slot) {
  try {
    await waitUntilOpen(slot);
    return slot;
  } catch (error) {
    await slot.closeAsync();
    throw error;
  }
}

module.exports = { nextAsync, nextBatch, nextBatchAsync, opened };
