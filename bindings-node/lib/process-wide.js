"use strict";
// The generator that all of a process's threads share. It opens on first use, and again after a close.

const { addon, hot } = require("./addon.js");
const minting = require("./minting.js");
const { toSettings } = require("./options.js");
const { statusOf } = require("./status.js");

/** @import { GeneratorOptions } from "../index.js" */

// Not a Slot, since it is never vacated, and no thread owns the generator that it stands for.
const slot = { number: addon.processWide() };
const { next, nextBigInt, tryNext } = hot;

module.exports = {
  next: () => next(slot.number),
  nextBigInt: () => nextBigInt(slot.number),
  tryNext: () => tryNext(slot.number),
  nextAsync: () => minting.nextAsync(slot),
  nextBatch: (/** @type {number} */ count) => minting.nextBatch(slot, count),
  nextBatchAsync: (/** @type {number} */ count) => minting.nextBatchAsync(slot, count),
  status: () => statusOf(slot),
  metrics: () => addon.metrics(slot.number),
  close: () => addon.close(slot.number),
  closeAsync: () => addon.closeAsync(slot.number),

  /** @param {GeneratorOptions} [options] */
  configure(options) {
    addon.configure(toSettings(options));
  },

  /** @param {GeneratorOptions} [options] */
  async configureAsync(options) {
    await addon.configureAsync(toSettings(options));
  },
};
