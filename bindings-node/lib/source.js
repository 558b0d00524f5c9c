"use strict";
// What generators, counters and pools have in common.

const { hot } = require("./addon.js");
const { nextAsync, nextBatch, nextBatchAsync } = require("./minting.js");

/** @import { Slot } from "./slot.js" */

// V8 calls a native function directly only where it knows which one it is.
const { next, nextBigInt, tryNext } = hot;

// Node 20 defines these only from 20.5, as the registered symbols.
/** @type {typeof Symbol.dispose} */
const dispose = Symbol.dispose ?? Symbol.for("nodejs.dispose");
/** @type {typeof Symbol.asyncDispose} */
const asyncDispose = Symbol.asyncDispose ?? Symbol.for("nodejs.asyncDispose");

class Source {
  #slot;

  /** @param {Slot} slot */
  constructor(slot) {
    this.#slot = slot;
  }

  next() {
    return next(this.#slot.number);
  }

  nextBigInt() {
    return nextBigInt(this.#slot.number);
  }

  tryNext() {
    return tryNext(this.#slot.number);
  }

  nextAsync() {
    return nextAsync(this.#slot);
  }

  close() {
    this.#slot.close();
  }

  closeAsync() {
    return this.#slot.closeAsync();
  }

  [dispose]() {
    this.close();
  }

  [asyncDispose]() {
    return this.closeAsync();
  }
}

class BatchSource extends Source {
  #slot;

  /** @param {Slot} slot */
  constructor(slot) {
    super(slot);
    this.#slot = slot;
  }

  /** @param {number} count */
  nextBatch(count) {
    return nextBatch(this.#slot, count);
  }

  /** @param {number} count */
  nextBatchAsync(count) {
    return nextBatchAsync(this.#slot, count);
  }
}

module.exports = { BatchSource, Source };
