"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const { test } = require("node:test");
const { Worker } = require("node:worker_threads");
const snowmint = require("snowmint");
const { assertDistinct, times } = require("./support.js");

const { decodeUid } = snowmint;
const uuid = (version) =>
  new RegExp(`^[0-9a-f]{8}-[0-9a-f]{4}-${version}[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`);
const SHAPES = {
  ulid: /^[0-7][0-9A-HJKMNP-TV-Z]{25}$/,
  ksuid: /^[0-9A-Za-z]{27}$/,
  uuid7: uuid(7),
  uuid4: uuid(4),
  token: /^[\w-]{22}$/,
};

test("each kind has its shape, and is distinct across threads", async () => {
  for (const [kind, shape] of Object.entries(SHAPES)) {
    const code = `require("node:worker_threads").parentPort.postMessage(
      Array.from({ length: 1000 }, require(${JSON.stringify(require.resolve("snowmint"))}).${kind}))`;
    const [theirs] = await once(new Worker(code, { eval: true }), "message");
    const made = [...theirs, ...times(1000, snowmint[kind])];
    for (const id of made) assert.match(id, shape);
    assertDistinct(made, 2000);
  }
});

test("ULIDs and UUIDv7s strictly increase", () => {
  for (const make of [snowmint.ulid, snowmint.uuid7]) {
    const made = times(10_000, make);
    assert.deepEqual(made, [...new Set(made)].sort());
  }
});

test("a new ID decodes to its kind and the present", () => {
  for (const kind of ["ulid", "ksuid", "uuid7"]) {
    const id = snowmint[kind]();
    const { createdAt, ...rest } = decodeUid(id);
    assert.deepEqual(rest, { kind, id });
    assert.ok(Math.abs(createdAt - Date.now()) < 60_000);
  }
  const id = snowmint.uuid4();
  assert.deepEqual(decodeUid(id), { kind: "uuid4", id, createdAt: null });
});

test("decode sends a 128-bit ID to decodeUid", () => {
  assert.throws(() => snowmint.decode(snowmint.ulid()), { code: "InvalidId", message: /Use `decodeUid`/ });
});

test("published examples decode", () => {
  assert.deepEqual(decodeUid("01aryz6s41tsv4rrffq69g5fav"), {
    kind: "ulid",
    id: "01ARYZ6S41TSV4RRFFQ69G5FAV",
    createdAt: new Date(1469918176385),
  });
  assert.deepEqual(
    decodeUid("017F22E2-79B0-7CC3-98C4-DC0C0C07398F").createdAt,
    new Date("2022-02-22T19:22:22Z"),
  );
  assert.deepEqual(decodeUid("0ujtsYcgvSTl8PAuAdqWYSMnLOv").createdAt, new Date("2017-10-10T04:00:47Z"));
});

test("a wrong length, a wrong alphabet and an overflow are InvalidId", () => {
  for (const id of [
    "",
    "01ARYZ6S41",
    "01ARYZ6S41TSV4RRFFQ69G5FA!",
    "8ZZZZZZZZZZZZZZZZZZZZZZZZZ",
    "z".repeat(27),
  ]) {
    assert.throws(() => decodeUid(id), { code: "InvalidId" });
  }
});
