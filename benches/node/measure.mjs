// Prints one JSON object a line: the method, then each result.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { Snowflake } from "@sapphire/snowflake";
import snowmint from "snowmint";
import { v7 } from "uuid";

const BURST = 1000;
const ROUNDS = 400;
const WARM_UP_ROUNDS = 100;

const require = createRequire(import.meta.url);
const manifest = require("./package.json");
const report = (result) => console.log(JSON.stringify(result));
const rounded = (value) => Math.round(value * 10) / 10;

const ids = new snowmint.Generator();
const sapphire = new Snowflake(new Date("2026-01-01"));
sapphire.workerId = 1n;
sapphire.processId = 1n;
const { uuid7 } = snowmint;
const constantText = require("floor.node");
const joined = ids.nextBatch(BURST).join("");
const digits = joined.length / BURST;

// Each has a loop of its own, so that V8 optimizes every call as it would in a user's program.
const bursts = {
  next(out) {
    for (let i = 0; i < BURST; i++) out[i] = ids.next();
    return out;
  },
  sapphire(out) {
    for (let i = 0; i < BURST; i++) out[i] = sapphire.generate().toString();
    return out;
  },
  batch: () => ids.nextBatch(BURST),
  processWide(out) {
    for (let i = 0; i < BURST; i++) out[i] = snowmint.next();
    return out;
  },
  uuid7(out) {
    for (let i = 0; i < BURST; i++) out[i] = uuid7();
    return out;
  },
  uuidPackage(out) {
    for (let i = 0; i < BURST; i++) out[i] = v7();
    return out;
  },
  callFloor(out) {
    for (let i = 0; i < BURST; i++) out[i] = constantText(0);
    return out;
  },
  sliceFloor() {
    const out = new Array(BURST);
    for (let i = 0; i < BURST; i++) out[i] = joined.slice(i * digits, (i + 1) * digits);
    return out;
  },
};
const OURS = ["next", "batch", "processWide", "uuid7"];

/** A fixed order would leave each burst the caches of the same forerunner every time. */
function shuffled(items) {
  const left = [...items];
  return items.map(() => left.splice(Math.floor(Math.random() * left.length), 1)[0]);
}

/** Nanoseconds per ID for each burst, after checking that none of Snowmint's came twice. */
function medians() {
  const samples = Object.fromEntries(Object.keys(bursts).map((name) => [name, []]));
  // Kept outside V8's heap, whose growth would otherwise be timed too.
  const minted = Buffer.alloc((WARM_UP_ROUNDS + ROUNDS) * BURST * 100, ",");
  let end = 0;
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const [name, burst] of shuffled(Object.entries(bursts))) {
      const out = new Array(BURST).fill("");
      for (const until = performance.now() + 2; performance.now() < until;);
      const started = process.hrtime.bigint();
      const made = burst(out);
      const elapsed = Number(process.hrtime.bigint() - started);
      if (round >= 0) samples[name].push(elapsed / BURST);
      if (OURS.includes(name)) end += minted.write(made.join(), end, "latin1") + 1;
    }
  }
  const all = minted.toString("latin1", 0, end - 1).split(",");
  assert.equal(all.length, (WARM_UP_ROUNDS + ROUNDS) * BURST * OURS.length);
  assert.equal(new Set(all).size, all.length, "an ID came twice");
  const median = (values) => rounded(values.sort((a, b) => a - b)[values.length >> 1]);
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

report({
  method:
    `Node ${process.versions.node}, on a directory registry. Times are medians of ${ROUNDS} interleaved bursts ` +
    "of 1,000 IDs as strings, 2 ms apart. Memory is the growth of the resident set after a warm-up, on the " +
    "`memory` registry, in a process that never yields to the event loop, with V8's young generation fixed.",
});

const ns = medians();
ids.close();
const peer = (name, call, value) => ({
  peer: `${name} ${manifest.dependencies[name]}${call}`,
  peer_value: value,
});
const snowflake = peer("@sapphire/snowflake", " with toString()", ns.sapphire);
const call = { floor: "a Node-API call in C that returns a constant string", floor_value: ns.callFloor };
const slices = { floor: "slicing one string", floor_value: ns.sliceFloor };
const time = (name, value, comparison) => report({ name, unit: "ns", value, ...comparison });
time("ids.next(), per call", ns.next, { ...snowflake, ...call, at_most: 0.4 });
time("snowmint.next(), per call", ns.processWide, { ...snowflake, ...call });
time("ids.nextBatch(1000), per ID", ns.batch, { ...snowflake, ...slices, at_most: 0.2 });
time("uuid7(), per call", ns.uuid7, { ...peer("uuid", "", ns.uuidPackage), ...call, at_most: 0.2 });

const flags = ["--expose-gc", "--max-semi-space-size=1"];
const footprint = [...flags, require.resolve("footprint.js"), "50000000", "10000"];
const env = { ...process.env, SNOWMINT_REGISTRY: "memory" };
const { minting, reopening } = JSON.parse(execFileSync(process.execPath, footprint, { env }));
const megabytes = (name, growth) => ({ name, unit: "MB", value: rounded(growth.megabytes), at_most: 5 });
report(megabytes("memory growth over 50 million IDs", minting));
report(megabytes("memory growth over 10,000 opens and closes", reopening));
const left = reopening.threads + reopening.files;
report({ name: "threads and files left by 10,000 opens and closes", unit: "count", value: left, at_most: 0 });
