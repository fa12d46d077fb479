// Drives service.stage through its loader, both of which are in the current folder.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { instantiate } = await import(pathToFileURL("service.mjs").href);
const module = readFileSync("service.wasm");

/** @type {unknown[]} */
let shown = [];
let during = () => {};
const host = {
  show: (/** @type {unknown[]} */ ...values) => { shown = values; during(); },
  fill(/** @type {Uint16Array} */ numbers, /** @type {any} */ points) {
    numbers[0] += 100;
    points.set(1, { x: 5, y: points.get(0).y });
    return points.length;
  },
};
const service = await instantiate(module, host);
const { state } = service;

// A struct is changed in place. An error keeps the writes to its arrays, and all those to state.
const [stack, at] = [new Int32Array(3), { x: 0, y: 2 }];
const machine = { stack, sp: 0, at };
assert.equal(service.push(machine, 4), 1);
state["totals.mode"] = { tag: "Busy", fields: [2n ** 64n - 1n] };
assert.throws(() => service.push(machine, -5), {
  kind: "Stuck",
  payload: { at: { x: 1, y: 2 }, mode: { tag: "Busy", fields: [2n ** 64n - 1n] } },
});
assert.deepEqual([machine.sp, [...stack], at.x, state["totals.calls"]], [1, [4, -5, 0], 1, 2n]);
const other = { x: 9, y: 9 };
assert.equal(service.swap(at, other), undefined);
assert.deepEqual([at, other], [{ x: 9, y: 9 }, { x: 1, y: 2 }]);

// The host's arrays, and views of the state.
state.counts[0] = 1;
assert.equal(service.talk(), 103);
assert.deepEqual(shown, [new TextEncoder().encode("hello"), [{ x: -1, y: 0.5 }, { x: -1, y: 0.5 }]]);
assert.deepEqual([...state.points], [{ x: -1, y: 0.5 }, { x: 5, y: 0.5 }]);
assert.throws(() => state.points.get(2), RangeError);
assert.throws(() => { state.counts = []; }, TypeError);
assert.throws(() => { state["totals.calls"] = -1; }, /expected u64/);

// Arrays of any size and kind take the short way or the long one, and leave the state alone.
for (const length of [3, 3, 0, 50_000, 2, 50_000]) {
  assert.equal(service.sum(2, new Uint32Array(length).fill(1), 1n), BigInt(2 * length + 1));
}
assert.equal(service.sum(1, [1, 2], 0), 3n);
assert.equal(service.sum(1, new Uint32Array(service.exports.memory.buffer, 0, 4), 5), 5n);
assert.throws(() => service.sum(-1, new Uint32Array(1), 0), /expected u32/);
assert.throws(() => service.sum(2 ** 31, Uint32Array.of(2), 0), { kind: "Overflow" });
assert.deepEqual([...state.counts], [101, 8, 9]);

// A saved state goes to another instance, but not while that runs.
const saved = service.saveState();
const twin = await instantiate(module, host);
twin.restoreState(saved);
assert.deepEqual([twin.talk(), service.talk(), twin.state["totals.calls"]], [203, 203, 2n]);
assert.throws(() => twin.restoreState(saved.map((/** @type {number} */ byte) => byte ^ 1)), /same state/);
during = () => twin.restoreState(saved);
assert.throws(twin.talk, /must not call restoreState/);
during = () => twin.pass(1);
assert.throws(twin.talk, /must not call pass/);

assert.deepEqual([service.state_(true), service.then_(1), service.pass(255)], [false, -1, 255]);
const [section] = WebAssembly.Module.customSections(new WebAssembly.Module(module), "stagecraft.interface");
assert.equal(JSON.parse(new TextDecoder().decode(section)).errors[0].name, "Stuck");

console.log("passed");
