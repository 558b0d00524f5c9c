"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const snowmint = require("snowmint");
const { assertDistinct, closing, heldWorkers, runScript, startStore } = require("./support.js");

for (const kind of ["etcd", "postgres", "zookeeper"]) {
  test(`generators and counters work on ${kind}`, async (t) => {
    const { url } = await startStore(t, kind);
    const options = { registry: url };
    await assert.rejects(snowmint.Generator.open(options), { code: "NamespaceNotFound" });
    const namespace = await snowmint.createNamespaceAsync({ ...options, layout: "wide" });

    const both = [new snowmint.Generator(options), await snowmint.Generator.open(options)];
    for (const ids of both) assert.deepEqual(closing(t, ids).namespace, namespace);
    const env = { SNOWMINT_REGISTRY: url };
    const child = await runScript(`process.stdout.write(require("snowmint").next()); process.exit()`, env);
    assertDistinct([child.stdout, ...both.flatMap((ids) => ids.nextBatch(5000))], 10_001);

    const workers = both.flatMap((ids) => ids.status().workers).sort((a, b) => a - b);
    assert.deepEqual(await heldWorkers(url), workers);
    await Promise.all(both.map((ids) => ids.closeAsync()));
    assert.deepEqual(await heldWorkers(url), []);

    await assert.rejects(snowmint.Counter.open("orders", options), { code: "CounterNotFound" });
    await snowmint.createCounterAsync("orders", { ...options, start: 500 });
    const orders = await snowmint.Counter.open("orders", options);
    assert.equal(await orders.nextAsync(), "500");
    await orders.closeAsync();
  });
}
