"use strict";
// Batches, and the async calls. Those poll the core between timers, so a wait ties up no thread.

const { setImmediate: yieldToEventLoop, setTimeout: sleep } = require("node:timers/promises");
const { addon, hot } = require("./addon.js");
const values = require("./values.js");

/** @import { Joined } from "./addon-types.js" */
/** @typedef {{number: number}} Slot */

/**
 * The most IDs that one call of the addon mints. They are slices of one string, which lives as long as any of
 * them. An async batch also yields to the event loop after so many.
 */
const IDS_PER_CALL = 1024;

const { MAX_BATCH } = addon;
const { nextJoined } = hot;

/**
 * Cuts joined IDs apart into `ids`, from index `filled`, and returns the index after the last.
 * @param {Joined} joined
 * @param {string[]} ids
 * @param {number} filled
 */
function unpack(joined, ids, filled) {
  let start = 0;
  while (start < joined.length) {
    const digits = joined.indexOf(",", start) - start;
    // Numbers only grow, so if the last is as long as this one, all those between are too.
    const isEven = joined[joined.length - digits - 2] === ",";
    const end = isEven ? joined.length : start + digits + 1;
    for (; start < end; start += digits + 1) ids[filled++] = joined.slice(start, start + digits);
  }
  return filled;
}

/**
 * @param {Slot} slot
 * @param {number} count
 * @returns {string[]}
 */
function nextBatch(slot, count) {
  const ids = new Array(values.count("count", count, MAX_BATCH));
  let filled = 0;
  // At least once, so that an empty batch too finds out that its source is closed.
  do filled = unpack(nextJoined(slot.number, Math.min(count - filled, IDS_PER_CALL)), ids, filled);
  while (filled < count);
  return ids;
}

/**
 * @param {Slot} slot
 * @param {number} count
 */
async function nextBatchAsync(slot, count) {
  if (values.count("count", count, MAX_BATCH) === 0) await waitUntilOpen(slot);
  /** @type {string[]} */
  const ids = [];
  while (ids.length < count) {
    if (ids.length > 0) await yieldToEventLoop();
    unpack(await nextRun(slot, Math.min(count - ids.length, IDS_PER_CALL)), ids, ids.length);
  }
  return ids;
}

/** @param {Slot} slot */
async function nextAsync(slot) {
  return hot.tryNext(slot.number) ?? (await nextRun(slot, 1)).slice(0, -1);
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
