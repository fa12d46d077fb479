// Drives growing.stage through its loader, both of which are in the current folder.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { instantiate } = await import(pathToFileURL("growing.mjs").href);

/** @type {(values: Float32Array, by: number) => number} */
function scale(values, by) {
  values[0] *= by;
  return 0.1;
}

const first = await instantiate(readFileSync("growing.wasm"), { scale });
const second = await instantiate(readFileSync("growing.wasm"), { scale });
const small = second.saveState();
assert.equal(first.add([3, 4], 50_000), Math.fround(0.1));
assert.deepEqual({ ...first.state }, { mean: Math.fround(0.1) });
assert.throws(() => first.add([-1.5], 1), { payload: { value: -1.5 } });
second.restoreState(first.saveState());
assert.deepEqual(second.last_two(), [50_000n, [Float32Array.of(3, 4), Float32Array.of(1.5, 4)]]);
first.restoreState(small);
first.add(Float32Array.of(8), 2);
assert.deepEqual(first.last_two(), [2n, [Float32Array.of(8), Float32Array.of(4)]]);
assert.throws(() => first.restoreState(small.subarray(0, -1)), TypeError);
console.log("passed");
