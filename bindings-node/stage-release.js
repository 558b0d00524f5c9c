"use strict";
// Lays out the packages of a release: one for each platform's addon, and `snowmint`, which depends on
// them optionally. The checkout's manifest doesn't name them, as `npm ci` fails on unpublished versions.
// Usage: node bindings-node/stage-release.js [--partial] ADDONS_FOLDER OUTPUT_FOLDER

const { cpSync, existsSync, readFileSync, writeFileSync } = require("node:fs");
const path = require("node:path");
const { parseArgs } = require("node:util");
const { PLATFORMS, addonFile, addonPackage } = require("./lib/platforms.js");

const ROOT = path.join(__dirname, "..");
const LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"];
const manifest = JSON.parse(readFileSync(path.join(ROOT, "package.json"), "utf8"));

/**
 * @param {string} output
 * @param {{name: string} & Record<string, unknown>} fields
 * @param {string[]} files Paths in the checkout, which keep their place in the package.
 */
function writePackage(output, fields, files) {
  const folder = path.join(output, fields.name);
  for (const file of files) cpSync(path.join(ROOT, file), path.join(folder, file), { recursive: true });
  writeFileSync(path.join(folder, "package.json"), `${JSON.stringify(fields, null, 2)}\n`);
  return folder;
}

/**
 * @param {string} output
 * @param {string} addons
 * @param {string} platform
 */
function stagePlatform(output, addons, platform) {
  const [os, cpu, abi] = platform.split("-");
  const file = addonFile(platform);
  const fields = {
    name: addonPackage(platform),
    version: manifest.version,
    description: `Snowmint's addon for ${platform}. Install snowmint, not this`,
    license: manifest.license,
    engines: manifest.engines,
    os: [os],
    cpu: [cpu],
    libc: os === "linux" ? [abi === "gnu" ? "glibc" : "musl"] : undefined,
    main: file,
  };
  cpSync(path.join(addons, file), path.join(writePackage(output, fields, LICENSES), file));
}

/**
 * @param {string} output
 * @param {string[]} platforms
 */
function stageMain(output, platforms) {
  const optionalDependencies = Object.fromEntries(platforms.map((p) => [addonPackage(p), manifest.version]));
  const fields = { ...manifest, scripts: undefined, devDependencies: undefined, optionalDependencies };
  const readme = ["README.md"].filter((file) => existsSync(path.join(ROOT, file)));
  writePackage(output, fields, ["bindings-node/index.d.ts", "bindings-node/lib", ...readme, ...LICENSES]);
}

function main() {
  const args = parseArgs({ options: { partial: { type: "boolean" } }, allowPositionals: true });
  const [addons, output] = args.positionals;
  if (!addons || !output) return "usage: stage-release.js [--partial] ADDONS_FOLDER OUTPUT_FOLDER";

  const all = Object.values(PLATFORMS);
  const built = all.filter((platform) => existsSync(path.join(addons, addonFile(platform))));
  const missing = all.filter((platform) => !built.includes(platform));
  if (built.length === 0 || (missing.length > 0 && !args.values.partial)) {
    return `${addons} lacks ${missing.map(addonFile).join(", ")}`;
  }
  for (const platform of built) stagePlatform(output, addons, platform);
  stageMain(output, built);
  return null;
}

const problem = main();
if (problem) {
  console.error(`error: ${problem}`);
  process.exitCode = 1;
}
