// Compiles only if the JavaScript has exactly the declared exports, each with a type that fits.

import declared = require("snowmint");
import implemented = require("../../lib/index.js");

type Declared = typeof declared;
type Implemented = typeof implemented;
type Classes = "Counter" | "Generator" | "Pool" | "SnowmintError";
type Undeclared =
  | Exclude<keyof Implemented, keyof Declared>
  | { [C in Classes]: Exclude<keyof InstanceType<Implemented[C]>, keyof InstanceType<Declared[C]>> }[Classes];

export const fits: Declared = implemented;
export const nothingUndeclared: [Undeclared] extends [never] ? true : Undeclared = true;
