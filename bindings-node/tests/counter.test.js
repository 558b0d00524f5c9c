"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Counter, createCounter, createCounterAsync } = require("snowmint");
const { assertDistinct, closing, newFolder, times } = require("./support.js");

function create(t, options) {
  const registry = newFolder();
  createCounter("orders", { registry, ...options });
  return closing(t, new Counter("orders", { registry }));
}

test("one client counts densely from 1, through every call", async (t) => {
  const orders = create(t);
  assert.equal(orders.name, "orders");
  assert.equal(orders.nextBigInt(), 1n);
  const numbers = [orders.next(), await orders.nextAsync(), orders.tryNext() ?? orders.next()];
  // The numbers gain digits within one batch.
  numbers.push(...orders.nextBatch(1500), ...(await orders.nextBatchAsync(10_000)));
  assert.deepEqual(
    numbers,
    times(11_503, (index) => String(index + 2)),
  );
});

test("a counter is exact up to 2^63 - 1, and then exhausted", async (t) => {
  const orders = create(t, { start: 2n ** 63n - 2n });
  assert.deepEqual([orders.next(), orders.nextBigInt()], ["9223372036854775806", 2n ** 63n - 1n]);
  assert.throws(() => orders.next(), { code: "CounterExhausted", retryable: false });
  await assert.rejects(orders.nextAsync(), { code: "CounterExhausted" });
});

test("numbers keep their digits across every power of ten, singly and in batches", (t) => {
  for (let power = 10n; power < 2n ** 63n; power *= 10n) {
    const [single, batched] = times(2, () => create(t, { start: power - 3n }));
    const expected = times(6, (index) => String(power - 3n + BigInt(index)));
    assert.deepEqual(
      times(6, () => single.next()),
      expected,
    );
    assert.deepEqual(batched.nextBatch(6), expected);
  }
});

test("a batch that would cross the end takes nothing", async (t) => {
  const orders = create(t, { end: 2000 });
  assert.throws(() => orders.nextBatch(2001), { code: "CounterExhausted", message: /2000 numbers left/ });
  await assert.rejects(orders.nextBatchAsync(2001), { code: "CounterExhausted" });
  assert.equal(orders.nextBatch(1990).at(-1), "1990");
  assert.throws(() => orders.nextBatch(11), { code: "CounterExhausted" });
  assert.equal((await orders.nextBatchAsync(10)).at(-1), "2000");
});

test("a counter's end is included", (t) => {
  const orders = create(t, { start: "9", end: 10 });
  assert.deepEqual(orders.nextBatch(2), ["9", "10"]);
  assert.throws(() => orders.next(), { code: "CounterExhausted" });
});

test("clients of one counter share no number", async (t) => {
  const registry = newFolder();
  assert.equal(await createCounterAsync("orders", { registry }), true);
  assert.equal(createCounter("orders", { registry }), false);
  const clients = await Promise.all(times(3, () => Counter.open("orders", { registry })));
  const batches = await Promise.all(clients.map((orders) => closing(t, orders).nextBatchAsync(3000)));
  assertDistinct(batches.flat(), 9000);
});

test("bad names and ranges are refused, and so is use after close", (t) => {
  for (const options of [
    { start: -1 },
    { start: 2n ** 63n },
    { end: "ten" },
    { start: 5, end: 4 },
    { end: 2 ** 53 },
  ]) {
    assert.throws(() => createCounter("orders", options), { code: "InvalidConfig", message: /start|end/ });
  }
  assert.throws(() => new Counter("../orders"), { code: "InvalidConfig" });
  const orders = create(t);
  orders[Symbol.dispose]();
  assert.throws(() => orders.next(), { code: "Closed" });
});
