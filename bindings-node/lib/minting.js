"use strict";
// Batches, and the async calls. Those poll the core between timers, so a wait ties up no thread.

const { setImmediate: yieldToEventLoop, setTimeout: sleep } = require("node:timers/promises");
const { addon, hot } = require("./addon.js");
const values = require("./values.js");

/** @import { Joined } from "./addon-types.js" */
/** @typedef {{number: number}} Slot */

const { IDS_PER_CALL, MAX_BATCH } = addon;
const { nextJoined } = hot;

const COMMA = ",".charCodeAt(0);

/** @param {Joined} joined */
const split = (joined) => joined.split(",").slice(0, -1);

/**
 * @param {Slot} slot
 * @param {number} count
 * @returns {string[]}
 */
function nextBatch(slot, count) {
  const ids = new Array(values.count("count", count, MAX_BATCH));
  if (count > IDS_PER_CALL) addon.checkRoom(slot.number, count);
  let filled = 0;
  // At least once, so that an empty batch too finds out that its source is closed.
  do {
    const wanted = Math.min(count - filled, IDS_PER_CALL);
    const joined = nextJoined(slot.number, wanted);
    const width = (joined.length / wanted) | 0;
    // Numbers only grow, so if the last is no wider than the average, all are alike. The loop stands here,
    // since V8 then optimizes this whole function, which a caller of big batches seldom enters.
    if (wanted > 1 && joined.charCodeAt(joined.length - 1 - width) === COMMA) {
      for (let start = 0; start < joined.length; start += width)
        ids[filled++] = joined.slice(start, start + width - 1);
    } else {
      for (const id of split(joined)) ids[filled++] = id;
    }
  } while (filled < count);
  return ids;
}

/**
 * @param {Slot} slot
 * @param {number} count
 */
async function nextBatchAsync(slot, count) {
  if (values.count("count", count, MAX_BATCH) === 0) await waitUntilOpen(slot);
  addon.checkRoom(slot.number, count);
  /** @type {string[]} */
  const ids = [];
  while (ids.length < count) {
    if (ids.length > 0) await yieldToEventLoop();
    ids.push(...split(await nextRun(slot, Math.min(count - ids.length, IDS_PER_CALL))));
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
