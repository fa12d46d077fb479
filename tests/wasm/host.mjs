// Plays a careless host against the module of host.stage, with nothing but the ABI.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import process from "node:process";

/**
 * @typedef {object} Exports
 * @property {(...values: number[]) => number} main
 * @property {(bytes: number) => number} alloc
 * @property {() => void} reset
 * @property {WebAssembly.Memory} memory
 * @property {WebAssembly.Global} error
 * @property {WebAssembly.Global} error_id
 */

const failure = new Error("the host failed");
/** @type {(value: number) => number} */
const ask = (value) => {
  if (value === 13) throw failure;
  return 0x100 + value;
};
const module = new WebAssembly.Module(readFileSync(String(process.argv[2])));
const instance = new WebAssembly.Instance(module, { env: { ask } });
const { main, alloc, reset, memory, error, error_id } = /** @type {Exports} */ (
  /** @type {unknown} */ (instance.exports)
);
assert.deepEqual(WebAssembly.Module.imports(module).map(({ name }) => name), ["ask"]);

const first = alloc(1);
const shapes = alloc(3_000_000);
assert.equal(shapes - first, 16);
assert.ok(memory.buffer.byteLength >= shapes + 3_000_000);
const words = new Uint32Array(memory.buffer, shapes, 4);

// The arguments are a u8, a bool, a Shape's tag and side, and an array of Shapes.
words.set([1, 40, 0, 99]);
assert.equal(main(2, 1, 1, 300, shapes, 2), 2 + 1000 + 300 + 40);
assert.equal(main(0x7f02, 0x100, 0, 300, shapes, 0), 2 + 1000);

/** @type {(code: number, ...values: number[]) => void} */
const expectError = (code, ...values) => {
  assert.throws(() => main(...values));
  assert.equal(error.value, code);
  assert.equal(main(1, 0, 0, 0, shapes, 0), 1);
  assert.equal(error.value, 0);
};
expectError(2, 1, 0, 2, 0, shapes, 0);
expectError(2, 1, 0, 0, 0, shapes, -1);
expectError(2, 1, 0, 0, 0, memory.buffer.byteLength - 8, 2);
words[2] = 7;
expectError(2, 1, 0, 0, 0, shapes, 2);
expectError(4, 99, 0, 0, 0, shapes, 0);

assert.throws(() => main(99, 0, 0, 0, shapes, 0));
assert.equal(error_id.value, 1);
assert.throws(
  () => main(13, 0, 0, 0, shapes, 0),
  (thrown) => thrown === failure,
);
assert.equal(error.value, 0);

// A journal row for each of the repeated writes would have added 1.6 MB.
assert.ok(memory.buffer.byteLength < 3_200_000);

assert.throws(() => alloc(-1));
assert.equal(error.value, 8);
reset();
assert.equal(alloc(8), first);
