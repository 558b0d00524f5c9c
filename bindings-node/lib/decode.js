"use strict";

const { addon } = require("./addon.js");
const { wrongType } = require("./errors.js");
const { LAYOUT_OPTIONS, toSettings } = require("./options.js");
const { dateOrNull, integer64, time } = require("./values.js");

/** @import { IdInput, LayoutOptions, TimeInput } from "../index.js" */

/**
 * @param {IdInput} id
 * @param {LayoutOptions} [options]
 */
function decode(id, options) {
  const decoded = addon.decode(integer64("the ID", id, "InvalidId"), toSettings(options, LAYOUT_OPTIONS));
  return { ...decoded, createdAt: new Date(decoded.createdAt) };
}

/**
 * @param {TimeInput} from
 * @param {TimeInput} to
 * @param {LayoutOptions} [options]
 */
function bounds(from, to, options) {
  return addon.bounds(time("from", from), time("to", to), toSettings(options, LAYOUT_OPTIONS));
}

/** @param {string} id */
function decodeUid(id) {
  if (typeof id !== "string") throw wrongType("the ID", "a string", id, "InvalidId");
  const decoded = addon.decodeUid(id);
  return { ...decoded, createdAt: dateOrNull(decoded.createdAt) };
}

module.exports = { bounds, decode, decodeUid };
