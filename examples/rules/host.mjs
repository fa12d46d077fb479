// Calls the rule engine from JavaScript, and leaves its state in counters.bin.
// The current folder must hold rules.wasm and rules.mjs: see docs/services.md.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { instantiate } = await import(pathToFileURL("rules.mjs").href);
const engine = await instantiate(readFileSync("rules.wasm"));

const now = 1_000_000;
for (const amount of [600, 600, 20_000, 600]) console.log(amount, engine.decide(42, amount, now).tag);
console.log("usage", engine.usage(42, now).join(" "));
console.log("fired", engine.state.fired.slice(0, 7).join(" "));
writeFileSync("counters.bin", engine.saveState());
