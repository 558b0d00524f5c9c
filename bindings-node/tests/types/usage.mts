// Compiles only if the declarations take right programs and refuse wrong ones.

import { Counter, Generator, Pool, SnowmintError, bounds, decode, next } from "snowmint";
// @ts-expect-error: the base classes are private
import { Source } from "snowmint";

using ids = new Generator({ registry: new URL("file:///ids"), maxWait: "1s", worker: "ordinal" });
await using orders = await Counter.open("orders", { registryTimeout: 500 });
await using pool = await Pool.open({ path: "ids.pool" });

export const strings: string[] = [next(), await pool.nextAsync(), bounds(new Date(), "2030-01-01").min];
export const big: bigint = orders.nextBigInt();
export const createdAt: Date = decode(big, { layout: "twitter" }).createdAt;
export const isClosed = (error: unknown) => error instanceof SnowmintError && error.code === "Closed";

// @ts-expect-error: an ID is never a number
export const number: number = ids.next();
// @ts-expect-error: it may be null
export const sure: string = ids.tryNext();
// @ts-expect-error: options are camelCase
new Generator({ max_wait: 1 });
// @ts-expect-error: no such policy
new Generator({ onClockBack: "ignore" });
// @ts-expect-error: a pool has no batches
pool.nextBatch(2);
// @ts-expect-error: it can only be read
pool.remaining = 5;
