// Drives shapes.stage through its loader, both of which are in the current folder.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { instantiate, GuestError } = await import(pathToFileURL("shapes.mjs").href);
const module = readFileSync("shapes.wasm");

/** @type {(question: number) => unknown} */
let answer = (question) => BigInt(question) << 32n;
const { main, exports } = await instantiate(module, {
  ask: (/** @type {number} */ question) => answer(question),
});

const counts = new Uint16Array(1);
/** @type {(tag: string, fields: unknown, weights?: unknown, points?: unknown) => unknown[]} */
const send = (tag, fields, weights = [], points = []) => main({ tag, fields }, weights, points, counts);

// Unsigned values keep their sign in both directions.
const extremes = [2n ** 64n - 1n, 2 ** 32 - 1, true];
assert.deepEqual(send("Echo", extremes)[0], { tag: "Echoed", fields: extremes });
assert.deepEqual(send("Ask", [2 ** 32 - 1])[0], { tag: "Answer", fields: [2n ** 64n - 2n ** 32n] });

// Arrays come from typed or plain ones, and a result outlives the next call.
assert.deepEqual(send("Read", [1], Float64Array.of(1, -0))[0], { tag: "Number", fields: [-0] });
assert.deepEqual(send("Read", [1n], [1, 2.5])[0], { tag: "Number", fields: [2.5] });
const range = send("Range", [3])[1];
const points = [{ x: -5, y: 0.5 }, { x: 100, y: 1 }];
assert.deepEqual(send("Shift", { by: { x: 2, y: 1 } }, [], points)[0], { tag: "Done" });
assert.deepEqual(points, [{ x: -3, y: 1.5 }, { x: 102, y: 2 }]);
assert.deepEqual(range, Uint8Array.of(0, 1, 2));

// Errors become exceptions, writes made before them are kept, and the instance stays usable.
counts[0] = 0;
assert.throws(() => send("Read", [0]), GuestError);
assert.throws(() => send("Read", [-1]), { kind: "Bounds", code: 2 });
assert.throws(() => send("Shift", { by: { x: 127, y: 0 } }, [], points), { kind: "Overflow" });
assert.throws(() => send("Fail", [-9]), { kind: "Refused", payload: [-9n, 200] });
assert.equal(counts[0], 4);

// The host's own exceptions pass through, and it cannot enter the module again.
const trouble = new Error("trouble");
answer = () => { throw trouble; };
assert.throws(() => send("Ask", [0]), (thrown) => thrown === trouble);
answer = () => send("Range", [0]);
assert.throws(() => send("Ask", [0]), /must not call main/);
answer = () => "seven";
assert.throws(() => send("Ask", [0]), /expected u64, found seven/);

// Nothing is cut to fit.
assert.throws(() => send("Range", [256]), /expected u8, found 256/);
assert.throws(() => send("Read", [0.5]), /expected i64/);
assert.throws(() => send("Read", [0], ["1"]), /expected a number/);
assert.throws(() => send("Read", [0], 7), /expected an array/);
assert.throws(() => send("Other", []), /expected the tag Echo or/);
assert.throws(() => main(), /expected 4 values/);
await assert.rejects(instantiate(module), /a host function named ask/);

// Memory grows for a large argument and is then used again.
const large = new Float64Array(100_000).fill(3);
assert.deepEqual(send("Read", [99_999], large)[0], { tag: "Number", fields: [3] });
const size = exports.memory.buffer.byteLength;
for (let round = 0; round < 50; round++) send("Read", [0], large);
assert.equal(exports.memory.buffer.byteLength, size);

// An argument for which there is no room is the guest running out of memory.
assert.throws(() => send("Read", [0], { length: 2 ** 29 - 1 }), { name: "GuestError", kind: "OutOfMemory" });
assert.deepEqual(send("Read", [0], large)[0], { tag: "Number", fields: [3] });

console.log("passed");
