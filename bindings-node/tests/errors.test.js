"use strict";

const assert = require("node:assert/strict");
const { writeFileSync } = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const snowmint = require("snowmint");
const { addon } = require("../lib/addon.js");
const { OPTIONS, toSettings, withJavaScriptNames } = require("../lib/options.js");
const { closing, newFolder } = require("./support.js");

const { Counter, Generator, Pool, SnowmintError } = snowmint;

test("an error is a SnowmintError with its kind, its retry advice and the caller's stack", () => {
  assert.throws(
    () => snowmint.decode("12a"),
    (error) => {
      assert.ok(error instanceof SnowmintError && error instanceof Error);
      assert.deepEqual({ ...error }, { code: "InvalidId", retryable: false, retryAfter: null });
      assert.match(error.stack, /^SnowmintError: .*12a.*errors\.test\.js/s);
      return true;
    },
  );
});

test("a wrong type is a TypeError that names the argument", () => {
  const calls = [
    [/^options/, () => new Generator("memory")],
    [/^options/, () => new Generator(null)],
    [/^options/, () => new Generator(new Map([["registry", "memory"]]))],
    [/^options/, () => snowmint.decode("1", "twitter")],
    [/^registry/, () => new Generator({ registry: 5 })],
    [/^lanes/, () => new Generator({ lanes: [2] })],
    [/^maxWait/, () => snowmint.configure({ maxWait: 5n })],
    [/^spread/, () => new Generator({ spread: "false" })],
    [/^name/, () => new Counter()],
    [/^start/, () => snowmint.createCounter("orders", { start: true })],
    [/^service/, () => new Pool(7480)],
    [/^reply/, () => new Pool().add(Buffer.from("{}"))],
    [/^count/, () => snowmint.nextBatch("10")],
  ];
  for (const [message, call] of calls)
    assert.throws(call, { name: "TypeError", code: "InvalidConfig", message });
  for (const id of [undefined, null, {}, ["1"], true, Symbol("1")]) {
    assert.throws(() => snowmint.decode(id), { name: "TypeError", code: "InvalidId" });
    assert.throws(() => snowmint.decodeUid(id), { name: "TypeError", code: "InvalidId" });
  }
});

test("a negative, huge or fractional count is a RangeError, and mints nothing", async (t) => {
  const ids = closing(t, new Generator());
  const refusal = { name: "RangeError", code: "InvalidConfig", message: /from 0 to 10000000,/ };
  for (const count of [-1, 10_000_001, 2 ** 32 + 1, 1e300, 1.5, NaN, Infinity]) {
    assert.throws(() => ids.nextBatch(count), refusal);
    await assert.rejects(ids.nextBatchAsync(count), refusal);
  }
  assert.equal(ids.status().issued, 0);
});

test("an unknown option is refused, with the right name or the list", async () => {
  const refusal = (message) => ({ code: "InvalidConfig", message });
  assert.throws(() => new Generator({ max_wait: 5 }), refusal(/"max_wait".*Write it as maxWait/));
  await assert.rejects(Generator.open({ regsitry: "memory" }), refusal(/"regsitry".*registry, namespace/));
  assert.throws(() => snowmint.decode("1", { lanes: 2 }), refusal(/"lanes".*: layout, epoch, tick/));
  assert.throws(() => new Pool({ constructor: 1 }), refusal(/"constructor"/));
});

test("an invalid value is refused under the option's camelCase name", () => {
  const invalid = {
    maxWait: ["soon", -1, NaN, Infinity, 1e15],
    onClockBack: ["ignore"],
    registryTimeout: [0],
    workerRange: ["9-1", "0-1024"],
    worker: [-1, 1.5, 1024, 1e21],
    lanes: [0, -1, 2 ** 32 + 1],
    tick: [0.5],
    above: [2 ** 53, -1n],
    namespace: ["../up", "a\0b"],
  };
  for (const [name, values] of Object.entries(invalid)) {
    for (const value of values) {
      const open = () => new Generator({ registry: newFolder(), [name]: value });
      assert.throws(open, { code: "InvalidConfig", message: new RegExp(name) }, `${name}: ${value}`);
    }
  }
});

test("respelling names leaves the user's own text alone", () => {
  assert.throws(() => new Generator({ onClockBack: "a max_wait b" }), {
    message: /onClockBack.*"a max_wait b"/,
  });
  const registry = path.join(newFolder(), "max_wait");
  writeFileSync(registry, "a file, where a folder should be");
  assert.throws(() => new Generator({ registry }), { message: /\/max_wait/ });
  assert.equal(withJavaScriptNames("`max_lag` (from SNOWMINT_MAX_LAG)"), "`maxLag` (from SNOWMINT_MAX_LAG)");
});

test("every setting of the core is an option", () => {
  const asText = Object.fromEntries(Object.keys(OPTIONS).map((name) => [name, name === "spread" || "text"]));
  assert.deepEqual(Object.keys(toSettings(asText)).sort(), addon.settingNames().sort());
});

test("a secret of the wrong type stays out of the error", () => {
  assert.throws(() => new Pool({ token: ["hunter2"] }), { message: "token must be a string, not an array" });
});

test("no mix of wrong arguments reaches the addon unchecked", async (t) => {
  const junk = [
    undefined,
    null,
    NaN,
    -1,
    1e300,
    -(2n ** 70n),
    "\0",
    "\ud800 ",
    [],
    () => {},
    Symbol(),
    new Date(8e15),
  ];
  const ids = closing(t, new Generator());
  const pool = closing(t, new Pool());
  const calls = [
    (a, b) => snowmint.decode(a, { layout: b }),
    (a, b) => snowmint.bounds(a, b, { tick: a }),
    (a, b) => snowmint.createCounterAsync("junk", { registry: "memory", start: a, end: b }),
    (a, b) => new Pool({ size: a, timeout: b }).close(),
    (a, b) => ids.bounds(a, b),
    (a) => snowmint.decodeUid(a),
    (a) => pool.fillAsync(a),
    (a) => pool.addAsync(a),
  ];
  for (const call of calls) {
    for (const [a, b] of junk.flatMap((a) => junk.map((b) => [a, b]))) {
      try {
        await call(a, b);
      } catch (error) {
        assert.match(
          `${error.code}`,
          /^(InvalidConfig|InvalidId|TimeOutOfRange)$/,
          `${call}: ${error.stack}`,
        );
      }
    }
  }
});
