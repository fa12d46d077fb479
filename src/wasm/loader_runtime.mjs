// Written by Stagecraft: calls a module's `main` with JavaScript values.

/**
 * @typedef {number | bigint} Leaf
 * @typedef {{ name: string, types: number[], names: string[] | null, leaves: string[] }} Fields
 * @typedef {{ element: number, inout: boolean, leaves: string[], offsets: number[],
 *   stride: number }} ArrayType
 * @typedef {{ scalar: string } | { tuple: Fields } | { sum: Fields[] } | { array: ArrayType }} Type
 * @typedef {{ types: Type[], parameters: Fields, result: number,
 *   imports: { name: string, parameters: number[], result: number }[],
 *   error_kinds: string[], user_error_code: number, user_errors: Fields[] }} Signature
 * @typedef {{ main: (...leaves: Leaf[]) => Leaf | Leaf[] | undefined, memory: WebAssembly.Memory,
 *   alloc: (bytes: number) => number, reset?: () => void, error: WebAssembly.Global,
 *   error_id: WebAssembly.Global } & Record<string, unknown>} Exports
 * @typedef {{ new (buffer: ArrayBuffer, address: number, length: number): any }} TypedArrayClass
 * @typedef {{ accessor: string, lower: (value: unknown) => Leaf, lift: (leaf: Leaf) => unknown,
 *   array?: TypedArrayClass }} Scalar
 */

/** @type {Signature} */
const signature = JSON.parse("$SIGNATURE");

/** An error of the guest program, or a resource that it used up. */
export class GuestError extends Error {
  /**
   * @param {string} kind
   * @param {number} code
   * @param {unknown} payload
   */
  constructor(kind, code, payload) {
    super(kind);
    this.name = "GuestError";
    this.kind = kind;
    this.code = code;
    this.payload = payload;
  }
}

/** @type {(expected: string, value: unknown) => never} */
function reject(expected, value) {
  const found = typeof value === "object" && value !== null ? "another object" : String(value);
  throw new TypeError(`expected ${expected}, found ${found}`);
}

/** @type {(bits: number, signed: boolean, array: TypedArrayClass) => Scalar} */
function integer(bits, signed, array) {
  const low = signed ? -(2 ** (bits - 1)) : 0;
  const end = low + 2 ** bits;
  const wide = bits === 64;
  return {
    accessor: `${wide ? "Big" : ""}${signed ? "Int" : "Uint"}${bits}`,
    array,
    lower(value) {
      const whole = typeof value === "bigint" || Number.isSafeInteger(value);
      const leaf = /** @type {Leaf} */ (value);
      if (!whole || leaf < low || leaf >= end) reject(`${signed ? "i" : "u"}${bits}`, value);
      return wide ? BigInt(leaf) : Number(leaf);
    },
    lift(leaf) {
      if (signed) return leaf;
      return typeof leaf === "bigint" ? BigInt.asUintN(64, leaf) : leaf >>> 0;
    },
  };
}

/** @type {Record<string, Scalar>} */
const scalars = {
  bool: {
    accessor: "Uint8",
    lower: (value) => (typeof value === "boolean" ? Number(value) : reject("a boolean", value)),
    lift: (leaf) => leaf !== 0,
  },
  i8: integer(8, true, Int8Array),
  i16: integer(16, true, Int16Array),
  i32: integer(32, true, Int32Array),
  i64: integer(64, true, BigInt64Array),
  u8: integer(8, false, Uint8Array),
  u16: integer(16, false, Uint16Array),
  u32: integer(32, false, Uint32Array),
  u64: integer(64, false, BigUint64Array),
  f64: {
    accessor: "Float64",
    array: Float64Array,
    lower: (value) => (typeof value === "number" ? value : reject("a number", value)),
    lift: (leaf) => leaf,
  },
};

/** @type {(type: ArrayType) => TypedArrayClass | undefined} */
function typedArrayOf({ element }) {
  const type = signature.types[element];
  return "scalar" in type ? scalars[type.scalar].array : undefined;
}

/** Turns values into the leaves that Wasm passes and back. Arrays go through the module's memory. */
class Marshaller {
  /** @type {{ type: ArrayType, address: number, values: any }[]} */
  inoutArrays = [];

  /** @param {Exports} exports */
  constructor(exports) {
    this.exports = exports;
  }

  /** @type {(index: number, value: any, leaves: Leaf[]) => Leaf[]} */
  lower(index, value, leaves) {
    const type = signature.types[index];
    if ("scalar" in type) leaves.push(scalars[type.scalar].lower(value));
    else if ("tuple" in type) this.lowerFields(type.tuple, value, leaves);
    else if ("array" in type) leaves.push(this.store(type.array, value), value.length);
    else this.lowerSum(type.sum, value, leaves);
    return leaves;
  }

  /** @type {(fields: Fields, value: any, leaves: Leaf[]) => Leaf[]} */
  lowerFields({ types, names }, value, leaves) {
    if (!names && (value?.length ?? 0) !== types.length) reject(`${types.length} values`, value);
    types.forEach((type, at) => this.lower(type, value?.[names ? names[at] : at], leaves));
    return leaves;
  }

  /** @type {(constructors: Fields[], value: any, leaves: Leaf[]) => void} */
  lowerSum(constructors, value, leaves) {
    const tag = constructors.findIndex(({ name }) => name === value?.tag);
    if (tag < 0) reject(`the tag ${constructors.map(({ name }) => name).join(" or ")}`, value?.tag);
    leaves.push(tag);
    constructors.forEach((fields, at) => {
      if (at === tag) this.lowerFields(fields, value.fields, leaves);
      else for (const leaf of fields.leaves) leaves.push(leaf === "i64" || leaf === "u64" ? 0n : 0);
    });
  }

  /** @type {(bytes: number) => number} */
  allocate(bytes) {
    try {
      return this.exports.alloc(bytes) >>> 0;
    } catch (thrown) {
      throw explain(this, thrown);
    }
  }

  /** @type {(type: ArrayType, values: any) => number} */
  store(type, values) {
    const length = typeof values === "object" ? values?.length : undefined;
    if (!Number.isSafeInteger(length)) reject("an array", values);
    if (length * type.stride >= 2 ** 32) throw new RangeError("the array does not fit in memory");
    const address = this.allocate(length * type.stride);
    if (type.inout) this.inoutArrays.push({ type, address, values });
    const TypedArray = typedArrayOf(type);
    if (TypedArray && values instanceof TypedArray) {
      new TypedArray(this.exports.memory.buffer, address, length).set(values);
    } else {
      this.storeElements(type, address, Array.from(values));
    }
    return address;
  }

  /** @type {(type: ArrayType, address: number, values: unknown[]) => void} */
  storeElements({ element, leaves, offsets, stride }, address, values) {
    // Lowering may allocate, and growing the memory detaches every view of it.
    const rows = values.map((value) => this.lower(element, value, []));
    const view = /** @type {any} */ (new DataView(this.exports.memory.buffer));
    leaves.forEach((leaf, at) => {
      const set = view[`set${scalars[leaf].accessor}`].bind(view);
      rows.forEach((row, index) => set(address + index * stride + offsets[at], row[at], true));
    });
  }

  /** @type {(index: number, leaves: Iterator<Leaf>) => unknown} */
  lift(index, leaves) {
    const type = signature.types[index];
    if ("scalar" in type) return scalars[type.scalar].lift(leaves.next().value);
    if ("tuple" in type) return this.liftFields(type.tuple, leaves);
    if ("sum" in type) return this.liftSum(type.sum, leaves);
    return this.load(type.array, leaves.next().value >>> 0, leaves.next().value >>> 0).slice();
  }

  /** @type {(fields: Fields, leaves: Iterator<Leaf>) => unknown} */
  liftFields({ types, names }, leaves) {
    if (types.length === 0) return undefined;
    const values = types.map((type) => this.lift(type, leaves));
    return names ? Object.fromEntries(names.map((name, at) => [name, values[at]])) : values;
  }

  /** @type {(constructors: Fields[], leaves: Iterator<Leaf>) => unknown} */
  liftSum(constructors, leaves) {
    const tag = leaves.next().value;
    let fields;
    constructors.forEach((constructor, at) => {
      if (at === tag) fields = this.liftFields(constructor, leaves);
      else constructor.leaves.forEach(() => leaves.next());
    });
    return { tag: constructors[tag].name, ...(fields === undefined ? {} : { fields }) };
  }

  /** @type {(type: ArrayType, address: number, length: number) => any} */
  load(type, address, length) {
    const TypedArray = typedArrayOf(type);
    if (TypedArray) return new TypedArray(this.exports.memory.buffer, address, length);
    const view = /** @type {any} */ (new DataView(this.exports.memory.buffer));
    const getters = type.leaves.map((leaf) => view[`get${scalars[leaf].accessor}`].bind(view));
    return Array.from({ length }, (_, index) => {
      const start = address + index * type.stride;
      const leaves = getters.map((get, at) => get(start + type.offsets[at], true));
      return this.lift(type.element, leaves.values());
    });
  }

  writeBack() {
    for (const { type, address, values } of this.inoutArrays) {
      const written = this.load(type, address, values.length);
      if (values.set) values.set(written);
      else for (let at = 0; at < written.length; at++) values[at] = written[at];
    }
  }
}

/** @type {(marshaller: Marshaller, thrown: unknown) => unknown} */
function explain(marshaller, thrown) {
  const { exports } = marshaller;
  const code = exports.error.value;
  if (code === 0) return thrown;
  if (code !== signature.user_error_code) {
    return new GuestError(signature.error_kinds[code], code, undefined);
  }
  const error = signature.user_errors[exports.error_id.value];
  const tag = /** @type {WebAssembly.Tag | undefined} */ (exports[`error.${error.name}`]);
  const exception = /** @type {WebAssembly.Exception} */ (thrown);
  const leaves = tag && error.leaves.map((_, at) => exception.getArg(tag, at));
  return new GuestError(error.name, code, leaves && marshaller.liftFields(error, leaves.values()));
}

/** @type {(host: Record<string, Function>, name: string, parameters: number[], result: number) => Function} */
function bindImport(host, name, parameters, result) {
  if (typeof host[name] !== "function") reject(`a host function named ${name}`, host[name]);
  // Host functions take and give only scalars, so they need no memory.
  const marshaller = new Marshaller(/** @type {Exports} */ ({}));
  const hasResult = "scalar" in signature.types[result];
  return (/** @type {Leaf[]} */ ...leaves) => {
    const remaining = leaves.values();
    const reply = host[name](...parameters.map((type) => marshaller.lift(type, remaining)));
    return hasResult ? marshaller.lower(result, reply, [])[0] : undefined;
  };
}

/** @type {(exports: Exports) => (...values: unknown[]) => unknown} */
function bindMain(exports) {
  const marshaller = new Marshaller(exports);
  let running = false;
  return (...values) => {
    if (running) throw new Error("a host function must not call main on the same instance");
    // Each call takes over the memory of the one before, so repeated calls do not grow it.
    exports.reset?.();
    marshaller.inoutArrays = [];
    const leaves = marshaller.lowerFields(signature.parameters, values, []);
    running = true;
    try {
      const results = exports.main(...leaves) ?? [];
      const all = Array.isArray(results) ? results : [results];
      return marshaller.lift(signature.result, all.values());
    } catch (thrown) {
      throw explain(marshaller, thrown);
    } finally {
      running = false;
      marshaller.writeBack();
    }
  };
}

/** @typedef {BufferSource | Response | WebAssembly.Module} Source */

/** @type {(source: Source) => Promise<WebAssembly.Module>} */
async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (!("ok" in source)) return WebAssembly.compile(source);
  if (!source.ok) throw new Error(`cannot fetch ${source.url}: status ${source.status}`);
  // Unlike compileStreaming, this does not depend on the server's content type.
  return WebAssembly.compile(await source.arrayBuffer());
}

/** @type {(source: Source | Promise<Source>, host?: Record<string, Function>) => Promise<object>} */
export async function instantiate(source, host = {}) {
  const module = await compile(await source);
  const needed = new Set(WebAssembly.Module.imports(module).map(({ name }) => name));
  const env = Object.fromEntries(
    signature.imports
      .filter(({ name }) => needed.has(name))
      .map(({ name, parameters, result }) => [name, bindImport(host, name, parameters, result)]),
  );
  const { exports } = await WebAssembly.instantiate(module, { env });
  return { main: bindMain(/** @type {Exports} */ (exports)), exports };
}
