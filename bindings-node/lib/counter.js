"use strict";

const { addon } = require("./addon.js");
const { opened } = require("./minting.js");
const { toSettings } = require("./options.js");
const { Slot } = require("./slot.js");
const { BatchSource } = require("./source.js");
const { text } = require("./values.js");

/** @import { RegistryOptions } from "../index.js" */

/**
 * @param {string} name
 * @param {RegistryOptions | undefined} options
 * @param {boolean} lazily
 */
function openSlot(name, options, lazily) {
  return new Slot(addon.openCounter(text("name", name), toSettings(options), lazily));
}

class Counter extends BatchSource {
  #name;

  /**
   * @param {string} name
   * @param {RegistryOptions | Slot} [options]
   */
  constructor(name, options) {
    super(options instanceof Slot ? options : openSlot(name, options, false));
    this.#name = name;
  }

  /**
   * @param {string} name
   * @param {RegistryOptions} [options]
   */
  static async open(name, options) {
    return new Counter(name, await opened(openSlot(name, options, true)));
  }

  get name() {
    return this.#name;
  }
}

module.exports = { Counter };
