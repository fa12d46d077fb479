// Serves the current folder on loopback, opens its page in headless Chromium, and prints the text
// that the page puts into its <output>.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, extname } from "node:path";
import process from "node:process";
import { text } from "node:stream/consumers";

const reporter = `<script>
  const report = (body) => fetch("/report", { method: "POST", body });
  const output = document.querySelector("output");
  new MutationObserver(() => report(output.textContent)).observe(output, { childList: true });
  addEventListener("error", (event) => report(event.message ?? "a script did not load"), true);
</script>`;

/** @type {Record<string, string>} */
const contentTypes = { ".html": "text/html", ".mjs": "text/javascript", ".wasm": "application/wasm" };

const server = createServer(async (request, response) => {
  const file = basename(request.url ?? "");
  if (file === "report") server.emit("report", await text(request));
  if (!existsSync(file)) return response.writeHead(404).end();
  response.writeHead(200, { "content-type": contentTypes[extname(file)] }).write(readFileSync(file));
  return response.end(extname(file) === ".html" ? reporter : "");
});
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

const flags = [
  "--headless",
  "--disable-gpu",
  "--disable-quic",
  "--disable-sync",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--no-first-run",
  "--user-data-dir=profile",
  // Chromium's sandbox refuses to start as root.
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];
const browser = spawn("chromium", [...flags, `http://127.0.0.1:${port}/index.html`], {
  stdio: "ignore",
  timeout: 90_000,
});
server.once("report", (report) => {
  console.log(report);
  browser.kill();
});
await once(browser, "exit");
server.close();
server.closeAllConnections();
