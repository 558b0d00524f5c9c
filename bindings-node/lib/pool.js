"use strict";

const { fileURLToPath } = require("node:url");
const { addon } = require("./addon.js");
const { SnowmintError, wrongType } = require("./errors.js");
const { toSettings } = require("./options.js");
const { Slot } = require("./slot.js");
const { Source } = require("./source.js");
const values = require("./values.js");

/** @import { PoolOptions, PoolService, RangesReply } from "../index.js" */

/** @type {import("./values.js").ToText} */
function filePath(name, value) {
  if (!(value instanceof URL)) return values.location(name, value);
  if (value.protocol === "file:") return fileURLToPath(value);
  throw new SnowmintError("InvalidConfig", `${name} must be a path or a file: URL`);
}

const POOL_OPTIONS = {
  path: filePath,
  token: values.text,
  size: values.numberOrText,
  timeout: values.duration,
};

/**
 * @param {unknown} service The options may stand here, for a pool without a service.
 * @param {PoolOptions | undefined} options
 */
function poolSettings(service, options) {
  if (options === undefined && values.isPlainObject(service)) return toSettings(service, POOL_OPTIONS);
  const settings = toSettings(options, POOL_OPTIONS);
  const urls = [service ?? []].flat().map((url) => values.location("service", url));
  return urls.length > 0 ? { ...settings, service: urls.join(",") } : settings;
}

/** @param {unknown} reply */
function replyText(reply) {
  if (typeof reply === "string") return reply;
  if (values.isPlainObject(reply)) return JSON.stringify(reply);
  throw wrongType("reply", "JSON text or the object parsed from it", reply);
}

class Pool extends Source {
  #slot;

  /**
   * @param {PoolService | PoolOptions | Slot | null} [service]
   * @param {PoolOptions} [options]
   */
  constructor(service, options) {
    const slot = service instanceof Slot ? service : new Slot(addon.openPool(poolSettings(service, options)));
    super(slot);
    this.#slot = slot;
  }

  /**
   * @param {PoolService | PoolOptions | null} [service]
   * @param {PoolOptions} [options]
   */
  static async open(service, options) {
    return new Pool(new Slot(await addon.openPoolAsync(poolSettings(service, options))));
  }

  get remaining() {
    return addon.poolRemaining(this.#slot.number);
  }

  /** @param {number} count */
  fill(count) {
    return addon.fillPool(this.#slot.number, values.count("count", count, addon.MAX_POOL));
  }

  /** @param {number} count */
  async fillAsync(count) {
    return addon.fillPoolAsync(this.#slot.number, values.count("count", count, addon.MAX_POOL));
  }

  /** @param {string | RangesReply} reply */
  add(reply) {
    // First, as it can run the caller's code, and that could close the pool.
    const text = replyText(reply);
    return addon.addToPool(this.#slot.number, text);
  }

  /** @param {string | RangesReply} reply */
  async addAsync(reply) {
    const text = replyText(reply);
    return addon.addToPoolAsync(this.#slot.number, text);
  }
}

module.exports = { Pool };
