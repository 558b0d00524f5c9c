// A small HTTP service whose IDs reach clients through JSON unchanged, because they are strings all the way.
// Run: node examples/node/service.mjs [PORT]

import { createServer } from "node:http";
import { Generator, SnowmintError } from "snowmint";

const ids = await Generator.open();
/** @type {Map<string, {id: string, createdAt: Date}>} */
const orders = new Map();

/**
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<[status: number, body: unknown]>}
 */
async function route({ method, url = "" }) {
  if (method === "POST" && url === "/orders") {
    const id = await ids.nextAsync();
    const order = { id, createdAt: ids.decode(id).createdAt };
    orders.set(id, order);
    return [201, order];
  }
  if (method === "GET" && url.startsWith("/orders/")) {
    const { id } = ids.decode(url.slice("/orders/".length));
    return orders.has(id) ? [200, orders.get(id)] : [404, { error: `no order ${id}` }];
  }
  return [404, { error: "no such route" }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await route(request).catch((error) => {
    if (!(error instanceof SnowmintError)) throw error;
    if (error.code === "InvalidId") return /** @type {const} */ ([400, { error: error.message }]);
    console.error(error);
    if (error.retryAfter !== null) response.setHeader("Retry-After", Math.ceil(error.retryAfter / 1000));
    return /** @type {const} */ ([error.retryable ? 503 : 500, { error: error.code }]);
  });
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
});

server.listen(Number(process.argv[2] ?? 3000), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${port}`);
});

// A signal that nothing handles ends Node at once. A normal exit releases the worker.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.close());
