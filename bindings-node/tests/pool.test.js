"use strict";

const assert = require("node:assert/strict");
const path = require("node:path");
const { test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const { Pool } = require("snowmint");
const { assertDistinct, closing, newFolder, runScript, startService, times, until } = require("./support.js");

const TOKEN = "a-token-for-these-tests-alone";
const timeout = "20s";
const newFile = () => path.join(newFolder(), "ids.pool");

test("a pool refills itself from the service, with a token", async (t) => {
  const { url } = await startService(t, { SNOWMINT_TOKENS: TOKEN });
  const pool = closing(t, await Pool.open(new URL(url), { token: TOKEN, size: 100, timeout }));
  const minted = [await pool.nextAsync(), String(pool.nextBigInt()), ...times(500, () => pool.next())];
  minted.push(...(await Promise.all(times(500, () => pool.nextAsync()))));
  assertDistinct(minted, 1002);
  await until(() => pool.remaining >= 50);
  assert.doesNotMatch(inspect(pool, { showHidden: true }), new RegExp(TOKEN));

  const stranger = closing(t, new Pool(url, { token: "hunter2", timeout }));
  assert.throws(() => stranger.next(), { code: "Unauthorized", message: /^(?!.*hunter2)/s });
});

test("a filled pool goes on without the service, across exits and kills", async (t) => {
  const service = await startService(t);
  const file = newFile();
  const online = new Pool(service.url, { path: pathToFileURL(file), size: 10, timeout });
  assert.ok(online.fill(1000) >= 1000);
  assert.ok((await online.fillAsync(5000)) >= 5000);
  const minted = [online.next()];
  await online.closeAsync();
  await service.stop();

  for (const ending of ["", "process.exit()", "process.kill(process.pid, 'SIGKILL')"]) {
    const script = `
      const pool = new (require("snowmint").Pool)({ path: ${JSON.stringify(file)} });
      require("node:fs").writeSync(1, Array.from({ length: 100 }, () => pool.next()).join(" "));
      ${ending}`;
    minted.push(...(await runScript(script).catch((killed) => killed)).stdout.split(" "));
  }
  const offline = closing(t, new Pool({ path: file }));
  const { remaining } = offline;
  assert.ok(remaining > 4000);
  assertDistinct([...minted, ...times(remaining, () => offline.next())], 301 + remaining);
  assert.throws(() => offline.next(), { code: "PoolEmpty" });
});

test("a pool fails over to the service that is up", async (t) => {
  const [down, up] = await Promise.all([startService(t), startService(t)]);
  await down.stop();
  assert.match(await closing(t, new Pool([down.url, up.url], { timeout })).nextAsync(), /^\d+$/);
});

test("a reply that the application fetched is added once", async (t) => {
  const { url } = await startService(t);
  const reply = await (await fetch(`${url}/v1/ranges?count=20`, { method: "POST" })).json();
  const pool = closing(t, new Pool(null, { path: newFile() }));
  assert.deepEqual([pool.add(reply), pool.remaining], [20, 20]);
  assert.equal(pool.next(), reply.ranges[0].first);
  assert.deepEqual([await pool.addAsync(JSON.stringify(reply)), pool.remaining], [0, 19]);
  assert.throws(() => pool.add({ ...reply, namespace: "0123abcd" }), { code: "NamespaceMismatch" });
});

test("bad settings and replies are refused, and so is use after close", async () => {
  for (const options of [{ size: 0 }, { size: 1.5 }, { timeout: "soon" }, { path: new URL("memory:x") }]) {
    const message = new RegExp(Object.keys(options)[0]);
    await assert.rejects(Pool.open(options), { code: "InvalidConfig", message });
  }
  assert.throws(() => new Pool("no URL"), { code: "InvalidConfig" });
  const pool = new Pool();
  assert.throws(() => pool.add("<html>"), { code: "InvalidConfig" });
  assert.throws(() => pool.fill(-1), { name: "RangeError" });
  pool.close();
  assert.equal(pool.remaining, 0);
  assert.throws(() => pool.next(), { code: "Closed" });
  await assert.rejects(pool.fillAsync(1), { code: "Closed" });
});
