"use strict";

const { addon } = require("./addon.js");

/** The addon answers this number with `Closed`. */
const VACATED = -1;

/** @type {FinalizationRegistry<number>} Closes, off the event loop, what was dropped while open. */
const abandoned = new FinalizationRegistry((number) => {
  void addon.closeAsync(number);
  addon.vacate(number);
});

/** Owns a place in the addon's table of open generators, counters and pools. Never shown to users. */
class Slot {
  /** Runs once, after the close and before the number is given up. */
  onClosed = () => {};

  /** @param {number} number */
  constructor(number) {
    // The addon reuses numbers, so read this for every call and keep no copy across an `await`.
    this.number = number;
    abandoned.register(this, number, this);
  }

  close() {
    if (this.number === VACATED) return;
    addon.close(this.number);
    this.#vacate();
  }

  async closeAsync() {
    if (this.number === VACATED) return;
    await addon.closeAsync(this.number);
    this.#vacate();
  }

  #vacate() {
    if (this.number === VACATED) return;
    this.onClosed();
    abandoned.unregister(this);
    addon.vacate(this.number);
    this.number = VACATED;
  }
}

exports.Slot = Slot;
