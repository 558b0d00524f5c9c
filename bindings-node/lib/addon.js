"use strict";
// Loads the addon, and connects it to this thread's errors and warnings.

const { existsSync } = require("node:fs");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { SnowmintError } = require("./errors.js");
const { withJavaScriptNames } = require("./options.js");
const { addonFile, addonPackage, currentPlatform } = require("./platforms.js");

/** @returns {import("./addon-types.js").Addon} */
function load() {
  const platform = currentPlatform();
  const builtFromSource = path.join(__dirname, "..", addonFile(platform));
  if (existsSync(builtFromSource)) return require(builtFromSource);
  try {
    return require(addonPackage(platform));
  } catch (cause) {
    if (/** @type {NodeJS.ErrnoException} */ (cause).code !== "MODULE_NOT_FOUND") throw cause;
    throw new Error(
      `Snowmint has no addon for ${platform} here. Install it again on this platform, with optional ` +
        "dependencies and scripts allowed; in a checkout, run `node bindings-node/build.js`",
      { cause },
    );
  }
}

const addon = load();

function emitWarnings() {
  for (const message of addon.takeWarnings()) {
    process.emitWarning(withJavaScriptNames(message), "SnowmintWarning");
  }
}

const hot = addon.setUp(
  (code, message, retryAfter) => new SnowmintError(code, withJavaScriptNames(message), retryAfter),
  emitWarnings,
  isMainThread,
);
process.on("beforeExit", emitWarnings);
// process.exit() skips the addon's cleanup hook. Elsewhere the core's atexit handler covers that, and is
// better, as it runs after every exit listener.
if (isMainThread && process.platform === "win32") process.on("exit", addon.releaseAll);

module.exports = { addon, hot };
