// Drives hazards.stage through its loader, both of which are in the current folder.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { instantiate } = await import(pathToFileURL("hazards.mjs").href);
const module = readFileSync("hazards.wasm");

// What every object inherits is no host function, but a class's own method is.
class Host {
  toString() { return 1; }
}
await assert.rejects(instantiate(module, { constructor: () => 2 }), /named toString/);
await assert.rejects(instantiate(module, Object.assign(() => 0, { constructor: () => 2 })), /named toString/);
await assert.rejects(instantiate(module, new Host()), /named constructor/);
const { main, exports } = await instantiate(module, Object.assign(new Host(), { constructor: () => 2 }));

/** @type {(given: Record<string, unknown>) => number} */
const call = ({ filler = [], from = [], to = [], shades = [], reals = [], odd = { constructor: [4, 0] } }) =>
  main(filler, from, to, shades, reals, odd);
assert.equal(call({}), 7);
assert.throws(() => call({ odd: {} }), /expected 2 values, found undefined/);

// An inout array must hold whatever may be written to it.
for (const Narrow of [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Uint32Array, Float32Array, BigInt64Array]) {
  assert.throws(() => call({ from: [3], to: new Narrow(1) }), /expected Int32Array for an inout array/);
}
assert.throws(() => call({ shades: new Int8Array(1) }), /expected Uint8Array .* found Int8Array/);
assert.throws(() => call({ reals: new Float32Array(1) }), /expected Float64Array/);
for (const shades of [Buffer.alloc(1), new Uint8ClampedArray(1), new Int16Array(1), [0]]) {
  const to = new Float64Array(1);
  call({ from: Uint8Array.of(3), to, shades });
  assert.deepEqual([to[0], shades[0]], [300, 255]);
}
assert.throws(() => call({ from: Uint32Array.of(2 ** 31) }), /expected i32/);
assert.throws(() => call({ from: { length: -1 } }), /expected an array/);

// A view of the module's own memory survives the arguments before it, and growth.
for (const size of [64, 1 << 20]) {
  exports.reset();
  const address = exports.alloc(16);
  const view = (at = 0) => new Int32Array(exports.memory.buffer, address + at, 2);
  view().set([5, 6]);
  call({ filler: new Uint8Array(size), from: view(), to: view(8) });
  assert.deepEqual([...view(8)], [500, 600]);
}

console.log("passed");
