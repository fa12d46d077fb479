// Plays the calls of a request on Node, Deno or Bun. It knows Wasm's types and none of Core's.
// ../protocol.h describes the request, which comes on standard input, and the response.
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import process from "node:process";

/**
 * @typedef {"i32" | "i64" | "f64"} WasmType
 * @typedef {number | bigint} WasmValue
 * @typedef {{ name: string, parameters: WasmType[], results: WasmType[] }} Signature
 * @typedef {{
 *   arguments: string[], image: string | null, relocated_arguments: number[],
 *   relocated_words: number[], replies: string[][], throwing_calls: number[],
 *   read_back: "nothing" | "image" | "memory",
 * }} Call
 * @typedef {{
 *   module: string, main: Signature, imports: Signature[], tags: Signature[], calls: Call[],
 * }} Job
 * @typedef {{
 *   main: (...values: WasmValue[]) => WasmValue | WasmValue[] | undefined,
 *   memory: WebAssembly.Memory, alloc: (bytes: number) => number, reset: () => void,
 *   error?: WebAssembly.Global, error_id?: WebAssembly.Global,
 * } & Record<string, unknown>} Exports
 */

const hostError = new Error("the host threw");
const scratch = new DataView(new ArrayBuffer(8));

/** @type {(type: WasmType, bits: string) => WasmValue} */
function fromBits(type, bits) {
  scratch.setBigUint64(0, BigInt(bits), true);
  if (type === "i32") return scratch.getInt32(0, true);
  return type === "i64" ? scratch.getBigInt64(0, true) : scratch.getFloat64(0, true);
}

/** @type {(types: WasmType[], values: WasmValue[]) => string[]} */
function toBits(types, values) {
  return types.map((type, index) => {
    if (type === "f64") scratch.setFloat64(0, Number(values[index]), true);
    else scratch.setBigInt64(0, BigInt(values[index]), true);
    return String(scratch.getBigUint64(0, true));
  });
}

class ScriptedHost {
  /** @type {Pick<Call, "replies" | "throwing_calls">} */
  #script = { replies: [], throwing_calls: [] };
  #repliesTaken = 0;
  /** @type {[number, string[]][]} */
  events = [];

  /** @param {Call} call */
  start(call) {
    this.#script = call;
    this.#repliesTaken = 0;
    this.events = [];
  }

  /** @type {(signature: Signature, index: number) => (...values: WasmValue[]) => unknown} */
  bind(signature, index) {
    return (...values) => {
      this.events.push([index, toBits(signature.parameters, values)]);
      if (this.#script.throwing_calls.includes(this.events.length - 1)) throw hostError;
      if (signature.results.length === 0) return undefined;
      const replies = this.#script.replies[index];
      const reply = replies[Math.min(this.#repliesTaken++, replies.length - 1)];
      return fromBits(signature.results[0], reply);
    };
  }
}

/** @type {(exports: Exports, image: string, relocatedWords: number[]) => number} */
function placeImage(exports, image, relocatedWords) {
  const bytes = Buffer.from(image, "hex");
  exports.reset();
  const base = exports.alloc(bytes.length) >>> 0;
  for (const at of relocatedWords) bytes.writeUInt32LE(bytes.readUInt32LE(at) + base, at);
  new Uint8Array(exports.memory.buffer).set(bytes, base);
  return base;
}

/** @type {(job: Job, exports: Exports, thrown: unknown) => object} */
function describeFailure(job, exports, thrown) {
  if (thrown === hostError) return { host_threw: true };
  const failure = {
    failure: String(thrown instanceof Error ? thrown : "uncaught exception"),
    error: exports.error?.value ?? 0,
    error_id: exports.error_id?.value ?? 0,
  };
  for (const { name, parameters } of job.tags) {
    const tag = exports[name];
    if (tag instanceof WebAssembly.Tag && thrown instanceof WebAssembly.Exception && thrown.is(tag)) {
      const payload = parameters.map((_, index) => thrown.getArg(tag, index));
      return { ...failure, tag: name, payload: toBits(parameters, payload) };
    }
  }
  return failure;
}

/** @type {(job: Job, exports: Exports, values: WasmValue[]) => object} */
function callMain(job, exports, values) {
  try {
    return { results: toBits(job.main.results, [exports.main(...values) ?? []].flat()) };
  } catch (thrown) {
    return describeFailure(job, exports, thrown);
  }
}

/** @type {(call: Call, exports: Exports, base: number) => object} */
function readBack(call, exports, base) {
  if (call.read_back === "nothing") return {};
  const memory = Buffer.from(exports.memory.buffer);
  const imageEnd = base + (call.image ?? "").length / 2;
  const [start, end] = call.read_back === "image" ? [base, imageEnd] : [0, memory.length];
  let used = end;
  while (used > start && memory[used - 1] === 0) used--;
  return { memory: { start, end, bytes: memory.toString("hex", start, used) } };
}

/** @type {(job: Job) => object[]} */
function runJob(job) {
  const host = new ScriptedHost();
  const env = Object.fromEntries(job.imports.map((one, index) => [one.name, host.bind(one, index)]));
  const module = new WebAssembly.Module(Buffer.from(job.module, "hex"));
  const exports = /** @type {Exports} */ (new WebAssembly.Instance(module, { env }).exports);
  return job.calls.map((call) => {
    host.start(call);
    const base = call.image === null ? 0 : placeImage(exports, call.image, call.relocated_words);
    const values = job.main.parameters.map((type, index) => fromBits(type, call.arguments[index]));
    for (const index of call.relocated_arguments) values[index] = Number(values[index]) + base;
    const ending = callMain(job, exports, values);
    return { ...ending, ...readBack(call, exports, base), base, host_calls: host.events };
  });
}

function hasExceptions() {
  // A module whose one function is an empty `try_table`.
  const probe = "0061736d01000000010401600000030201000a080106001f40000b0b";
  return WebAssembly.validate(Buffer.from(probe, "hex"));
}

/** @type {Job[]} */
const jobs = JSON.parse(readFileSync(0, "utf8"));
const responses = jobs.map((job) => {
  try {
    return { calls: runJob(job) };
  } catch (thrown) {
    const lacksExceptions = thrown instanceof WebAssembly.CompileError && !hasExceptions();
    return { failure: String(thrown), lacks_exceptions: lacksExceptions };
  }
});
process.stdout.write(JSON.stringify(responses));
