"use strict";
// The public interface; ../index.d.ts documents it. `import` finds its names by reading the literal below,
// so CommonJS and ES modules share this one file and its state.

const { hot } = require("./addon.js");
const { Counter } = require("./counter.js");
const { bounds, decode, decodeUid } = require("./decode.js");
const { SnowmintError } = require("./errors.js");
const { Generator } = require("./generator.js");
const { Pool } = require("./pool.js");
const processWide = require("./process-wide.js");
const { createCounter, createCounterAsync, createNamespace, createNamespaceAsync } = require("./registry.js");

const { next, nextBigInt, tryNext, nextAsync, nextBatch, nextBatchAsync } = processWide;
const { configure, configureAsync, close, closeAsync, status, metrics } = processWide;
const { ulid, ksuid, uuid7, uuid4, token } = hot;

module.exports = {
  Counter,
  Generator,
  Pool,
  SnowmintError,
  bounds,
  close,
  closeAsync,
  configure,
  configureAsync,
  createCounter,
  createCounterAsync,
  createNamespace,
  createNamespaceAsync,
  decode,
  decodeUid,
  ksuid,
  metrics,
  next,
  nextAsync,
  nextBatch,
  nextBatchAsync,
  nextBigInt,
  status,
  token,
  tryNext,
  ulid,
  uuid4,
  uuid7,
};
