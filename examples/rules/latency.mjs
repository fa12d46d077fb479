// Measures a call of the rule engine through its loader, beside one of the raw export.
// The current folder must hold rules.wasm and rules.mjs: see docs/services.md.
import { readFileSync } from "node:fs";
import process from "node:process";
import { pathToFileURL } from "node:url";

const [ROUNDS, CALLS, KEYS] = [2001, 2000, 10_000];
const { instantiate } = await import(pathToFileURL("rules.mjs").href);
const engine = await instantiate(readFileSync("rules.wasm"));

/**
 * The median of the rounds, in nanoseconds a call. Every tenth starts a new minute.
 * @type {(round: (first: number, now: number) => void) => string}
 */
function measure(round) {
  const times = Array.from({ length: ROUNDS }, (_, index) => {
    const start = process.hrtime.bigint();
    round(index * CALLS, 6 * index);
    return Number(process.hrtime.bigint() - start) / CALLS;
  });
  return times.sort((a, b) => a - b)[ROUNDS >> 1].toFixed(0);
}

const fresh = engine.saveState();
let denied = 0;
const loader = measure((first, now) => {
  for (let call = first; call < first + CALLS; call++) denied += Number(engine.decide(call % KEYS, call & 0x3fff, now).tag === "Deny");
});
engine.restoreState(fresh);
const raw = measure((first, now) => {
  for (let call = first; call < first + CALLS; call++) denied -= Number(engine.exports.decide(call % KEYS, call & 0x3fff, now) === 2);
});
if (denied !== 0) throw new Error("the two ways of calling disagree");
console.log(`${fresh.length} bytes of state`);
console.log(`${loader} ns a call through the loader, ${raw} ns a call of the raw export`);
