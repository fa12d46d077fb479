// Answers the requests of ../protocol.h on Node, Deno or Bun.
// Importing node:process would make the standard streams non-blocking.
import { Buffer } from "node:buffer";
import { readSync, writeSync } from "node:fs";

/**
 * @typedef {"i32" | "i64" | "f32" | "f64"} WasmType
 * @typedef {number | bigint} WasmValue
 * @typedef {{ leaf: number, stride: number, fill: string }} LentArray
 * @typedef {{ name: string, parameters: WasmType[], results: WasmType[], gives_bool: boolean,
 *   is_stream: boolean, arrays: LentArray[] }} Signature
 * @typedef {{ entries: Signature[], imports: Signature[] }} Signatures
 * @typedef {{
 *   memory: WebAssembly.Memory, alloc: (bytes: number) => number, reset: () => void,
 *   error?: WebAssembly.Global, error_id?: WebAssembly.Global,
 * } & Record<string, any>} Exports
 */

const hostError = new Error("the host threw");
const scratch = new DataView(new ArrayBuffer(8));

/** @type {(type: WasmType, bits: string) => WasmValue} */
function fromBits(type, bits) {
  scratch.setBigUint64(0, BigInt(bits), true);
  if (type === "i32") return scratch.getInt32(0, true);
  if (type === "f32") return scratch.getFloat32(0, true);
  return type === "i64" ? scratch.getBigInt64(0, true) : scratch.getFloat64(0, true);
}

/** @type {(types: WasmType[], values: WasmValue[]) => string[]} */
function toBits(types, values) {
  return types.map((type, index) => {
    if (type === "f32") {
      scratch.setFloat32(0, Number(values[index]), true);
      return String(scratch.getUint32(0, true));
    }
    if (type === "f64") scratch.setFloat64(0, Number(values[index]), true);
    else scratch.setBigInt64(0, BigInt(values[index]), true);
    return String(scratch.getBigUint64(0, true));
  });
}

/** @type {(size: number) => Buffer<ArrayBuffer>} */
function take(size) {
  const bytes = Buffer.alloc(size);
  for (let done = 0, count; done < size; done += count) {
    count = readSync(0, bytes, done, Math.min(size - done, 2 ** 20), null);
    if (!count) throw new Error("the conversation is over");
  }
  return bytes;
}

/** @type {(bytes: Uint8Array) => void} */
function sendFrame(bytes) {
  const frame = Buffer.allocUnsafe(4 + bytes.length);
  frame.set(bytes, frame.writeUInt32LE(bytes.length));
  for (let done = 0; done < frame.length; ) {
    done += writeSync(1, frame, done, Math.min(frame.length - done, 2 ** 20));
  }
}

const receiveFrame = () => take(take(4).readUInt32LE());
const receive = () => JSON.parse(receiveFrame().toString());
/** @type {[number, string[], string[]][]} */
const hostCalls = [];

/** @type {(message: unknown) => void} */
function send(message) {
  if (hostCalls.length > 0) send(hostCalls.splice(0));
  sendFrame(Buffer.from(JSON.stringify(message)));
}

/** @type {() => Generator<string, never>} */
function* replies() {
  for (;;) {
    send({ replies: true });
    const more = receive();
    while (more.length === 0) yield "-1";
    yield* more;
  }
}

/** One instance of a module. */
class Runner {
  host = { replies: replies(), calls: 0, throwingCalls: new Set() };
  /** @type {unknown} */
  thrown;

  /**
   * @param {Signatures} signatures
   * @param {BufferSource} module
   */
  constructor(signatures, module) {
    this.signatures = signatures;
    const env = Object.fromEntries(
      signatures.imports.map((one, index) => [one.name, this.playHost.bind(this, one, index)]),
    );
    const instance = new WebAssembly.Instance(new WebAssembly.Module(module), { env });
    this.exports = /** @type {Exports} */ (instance.exports);
  }

  /** @type {(signature: Signature, index: number, ...values: WasmValue[]) => unknown} */
  playHost({ parameters, results, gives_bool, is_stream, arrays }, index, ...values) {
    const lent = arrays.map(({ leaf, stride }) => this.read(Number(values[leaf]) >>> 0, Number(values[leaf + 1]) * stride));
    hostCalls.push([index, toBits(parameters, values), lent.map((bytes) => Buffer.from(bytes).toString("hex"))]);
    if (!is_stream || Number(values[0]) === 10 || hostCalls.length === 500) send(hostCalls.splice(0));
    if (this.host.throwingCalls.has(this.host.calls++)) throw hostError;
    arrays.forEach((array, at) => array.fill && this.fill(array, lent[at]));
    if (results.length === 0) return undefined;
    const reply = this.host.replies.next().value;
    if (gives_bool) return Number(BigInt(reply) & 1n);
    return results[0].startsWith("f") ? Number(reply) : fromBits(results[0], reply);
  }

  /** @type {(array: LentArray, bytes: Uint8Array) => void} */
  fill({ stride, fill }, bytes) {
    for (let at = 0; at < bytes.length; at += stride) {
      const reply = BigInt(this.host.replies.next().value);
      if (fill === "f32") scratch.setFloat32(0, Number(reply), true);
      else if (fill === "f64") scratch.setFloat64(0, Number(reply), true);
      else scratch.setBigInt64(0, fill === "bool" ? reply & 1n : reply, true);
      bytes.set(new Uint8Array(scratch.buffer, 0, stride), at);
    }
  }

  /** @type {(wanted: [string, WasmType][]) => string[] | null} */
  globals(wanted) {
    if (wanted.some(([name]) => !this.exports[name])) return null;
    return wanted.flatMap(([name, type]) => toBits([type], [this.exports[name].value]));
  }

  /** @type {(reset: boolean, bytes: Uint8Array) => object} */
  place(reset, bytes) {
    if (reset) this.exports.reset();
    const address = this.exports.alloc(bytes.length) >>> 0;
    new Uint8Array(this.exports.memory.buffer, address, bytes.length).set(bytes);
    return { address };
  }

  /** @type {(address: number, size: number) => Uint8Array} */
  read(address, size) {
    return new Uint8Array(this.exports.memory.buffer).subarray(address, address + size);
  }

  /** @type {(entry: number, bits: string[], throwingCalls: number[]) => object} */
  call(entry, bits, throwingCalls) {
    this.host = { replies: replies(), calls: 0, throwingCalls: new Set(throwingCalls) };
    const { name, parameters, results } = this.signatures.entries[entry];
    try {
      const values = parameters.map((type, index) => fromBits(type, bits[index]));
      return { results: toBits(results, [this.exports[name](...values) ?? []].flat()), error: this.exports.error?.value };
    } catch (thrown) {
      this.thrown = thrown;
      if (thrown === hostError) return { host_threw: true };
      const failure = String(isEngineError(thrown) ? thrown : "uncaught exception");
      return { failure, error: this.exports.error?.value, error_id: this.exports.error_id?.value };
    }
  }

  /** @type {(signature: Signature) => string[] | null} */
  payload({ name, parameters }) {
    const { thrown, exports: { [name]: tag } } = this;
    if (!(tag instanceof WebAssembly.Tag && thrown instanceof WebAssembly.Exception)) return null;
    return toBits(parameters, parameters.map((_, index) => thrown.getArg(tag, index)));
  }
}

/**
 * In Node 18, which Debian 12 has, a module's own exception is an Error too.
 * @param {unknown} thrown
 * @returns {thrown is Error}
 */
function isEngineError(thrown) {
  return thrown instanceof Error && !(thrown instanceof WebAssembly.Exception);
}

function hasExceptions() {
  // A module whose one function is an empty `try_table`.
  const probe = "0061736d01000000010401600000030201000a080106001f40000b0b";
  return WebAssembly.validate(Buffer.from(probe, "hex"));
}

/** Any module, as ../remote_guest.h asks for it. Each method takes the request's frame first. */
class Guest {
  /** @type {WebAssembly.Module} */
  module = {};
  /** @type {WebAssembly.Exports} */
  exports = {};
  memory = new WebAssembly.Memory({ initial: 0 });

  /** @type {(frame: BufferSource) => void} */
  compile(frame) {
    this.module = new WebAssembly.Module(frame);
  }

  /** @type {(frame: BufferSource, imports: (Signature & Record<string, string>)[]) => void} */
  instantiate(frame, imports) {
    const provided = new WebAssembly.Instance(new WebAssembly.Module(frame)).exports;
    const modules = Object.create(null);
    imports.forEach((one, index) => {
      modules[one.module] ??= Object.create(null);
      modules[one.module][one.field] = provided[index] ?? this.askHost.bind(this, one, index);
    });
    this.exports = new WebAssembly.Instance(this.module, modules).exports;
    for (const item of [provided, this.exports].flatMap(Object.values)) {
      if (item instanceof WebAssembly.Memory) this.memory = item;
    }
  }

  /** @type {(signature: Signature, index: number, ...values: WasmValue[]) => unknown} */
  askHost({ parameters, results }, index, ...values) {
    send({ import: index, arguments: toBits(parameters, values) });
    let message;
    while ((message = receive()).guest) this.serve(message.guest);
    if (!message.return) throw hostError;
    const given = results.map((type, position) => fromBits(type, message.return[position]));
    return given.length > 1 ? given : given[0];
  }

  /** @type {(_: unknown, name: string, from: WasmType[], to: WasmType[], bits: string[]) => string[]} */
  call(_, name, from, to, bits) {
    const entry = /** @type {Exports["main"]} */ (this.exports[name]);
    return toBits(to, [entry(...from.map((type, index) => fromBits(type, bits[index]))) ?? []].flat());
  }

  /** @type {(_: unknown, address: number, size: number) => Uint8Array} */
  read(_, address, size) {
    return new Uint8Array(this.memory.buffer).subarray(address, address + size);
  }

  /** @type {(frame: Uint8Array, address: number) => boolean} */
  write(frame, address) {
    const fits = address + frame.length <= this.memory.buffer.byteLength;
    if (fits) new Uint8Array(this.memory.buffer).set(frame, address);
    return fits;
  }

  /** @type {(_: unknown, pages: number) => number} */
  grow(_, pages) {
    return this.memory.grow(pages);
  }

  /** @type {(request: [string, ...unknown[]]) => void} */
  serve([method, ...rest]) {
    let bytes = new Uint8Array();
    try {
      const value = Object(this)[method](receiveFrame(), ...rest) ?? null;
      if (method === "read") bytes = value;
      send({ value: method === "read" ? null : value });
    } catch (thrown) {
      let kind = isEngineError(thrown) ? "other" : "exception";
      if (thrown instanceof WebAssembly.RuntimeError) kind = "trap";
      if (thrown instanceof RangeError) kind = "stack";
      if (thrown instanceof WebAssembly.CompileError && !hasExceptions()) kind = "lacks_exceptions";
      send({ failure: isEngineError(thrown) ? thrown.message : "", kind });
    }
    sendFrame(bytes);
  }
}

const anyModule = new Guest();
for (let runner; ; ) {
  const { guest, load, place, read, payload, globals, call, entry, throwing_calls } = receive();
  if (guest) {
    anyModule.serve(guest);
    continue;
  }
  try {
    if (load) runner = new Runner(load, receiveFrame());
    if (load || !runner) send({});
    else if (place) send(runner.place(place.reset, receiveFrame()));
    else if (read) sendFrame(runner.read(read[0], read[1]));
    else if (payload) send(runner.payload(payload));
    else if (globals) send(runner.globals(globals));
    else send(runner.call(entry, call, throwing_calls));
  } catch (thrown) {
    const lacksExceptions = thrown instanceof WebAssembly.CompileError && !hasExceptions();
    send({ failure: String(thrown), lacks_exceptions: lacksExceptions });
  }
}
