// Written by Stagecraft: calls a module's `main` with JavaScript values.

/**
 * @typedef {number | bigint} Leaf
 * @typedef {{ name: string, types: number[], names: string[] | null, leaves: string[] }} Fields
 * @typedef {{ element: number, inout: boolean, leaves: string[], offsets: number[],
 *   stride: number }} ArrayType
 * @typedef {{ scalar: string } | { tuple: Fields } | { sum: Fields[] } | { array: ArrayType }} Type
 * @typedef {{ types: Record<number, Type>, parameters: Fields, result: number,
 *   imports: { name: string, parameters: number[], result: number }[],
 *   error_kinds: string[], user_error_code: number, user_errors: Fields[] }} Signature
 * @typedef {{ main: (...leaves: Leaf[]) => Leaf | Leaf[] | undefined, memory: WebAssembly.Memory,
 *   alloc: (bytes: number) => number, reset?: () => void, error: WebAssembly.Global,
 *   error_id: WebAssembly.Global } & Record<string, unknown>} Exports
 * @typedef {Leaf | (() => number)} Lowered A leaf, or what stores an array and gives its address.
 * @typedef {{ accessor: string, lower: (value: unknown) => Leaf, lift: (leaf: Leaf) => unknown,
 *   array?: any, extremes?: Leaf[] }} Scalar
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

/**
 * A property, unless it is one that every object, instance or function inherits.
 * @type {(object: any, name: string) => any}
 */
function member(object, name) {
  const value = object?.[name];
  if (!(name in Function.prototype) || value === undefined || Object.hasOwn(object, name)) return value;
  const builtIn = [Object, Function].some(({ prototype }) =>
    Object.getOwnPropertyDescriptor(prototype, name)?.value === value);
  return builtIn || name === "constructor" || name === "__proto__" ? undefined : value;
}

/** @type {(bits: number, signed: boolean, array: unknown) => Scalar} */
function integer(bits, signed, array) {
  const low = signed ? -(2 ** (bits - 1)) : 0;
  const end = low + 2 ** bits;
  const wide = bits === 64;
  return {
    accessor: `${wide ? "Big" : ""}${signed ? "Int" : "Uint"}${bits}`,
    array,
    extremes: wide ? [BigInt(low), BigInt(end) - 1n] : [low, end - 1],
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
    extremes: [Number.MAX_VALUE],
    lower: (value) => (typeof value === "number" ? value : reject("a number", value)),
    lift: (leaf) => leaf,
  },
};

/** @type {(type: ArrayType) => Scalar | undefined} */
function scalarOf({ element }) {
  const type = signature.types[element];
  return "scalar" in type ? scalars[type.scalar] : undefined;
}

/**
 * The built-in class of a typed array, which may be a Buffer or come from another realm.
 * @type {(values: any) => any}
 */
const classOf = (values) => Reflect.get(globalThis, values[Symbol.toStringTag]);

/** @type {(TypedArray: any, leaf: Leaf) => boolean} */
const holds = (TypedArray, leaf) =>
  TypedArray.name.startsWith("Big") === (typeof leaf === "bigint") && TypedArray.of(leaf)[0] === leaf;

/** @type {(leaves: Lowered[]) => Leaf[]} */
const stored = (leaves) => leaves.map((leaf) => (typeof leaf === "function" ? leaf() : leaf));

/** Turns values into the leaves that Wasm passes and back. Arrays go through the module's memory. */
class Marshaller {
  /** @type {{ type: ArrayType, address: number, values: any, home?: number }[]} */
  inoutArrays = [];

  /** @param {Exports} exports */
  constructor(exports) {
    this.exports = exports;
  }

  /** @type {(index: number, value: any, leaves: Lowered[]) => Lowered[]} */
  lower(index, value, leaves) {
    const type = signature.types[index];
    if ("scalar" in type) leaves.push(scalars[type.scalar].lower(value));
    else if ("tuple" in type) this.lowerFields(type.tuple, value, leaves);
    else if ("array" in type) leaves.push(this.lowerArray(type.array, value), value.length);
    else this.lowerSum(type.sum, value, leaves);
    return leaves;
  }

  /** @type {(fields: Fields, value: any, leaves: Lowered[]) => Lowered[]} */
  lowerFields({ types, names }, value, leaves) {
    if (!names && (value?.length ?? 0) !== types.length) reject(`${types.length} values`, value);
    types.forEach((type, at) => this.lower(type, names ? member(value, names[at]) : value[at], leaves));
    return leaves;
  }

  /** @type {(constructors: Fields[], value: any, leaves: Lowered[]) => void} */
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

  /**
   * Storing waits until every argument is lowered, since it may overwrite or detach one that is a
   * view of the module's memory.
   * @type {(type: ArrayType, values: any) => () => number}
   */
  lowerArray(type, values) {
    const length = typeof values === "object" ? values?.length : undefined;
    if (!Number.isSafeInteger(length) || length < 0) reject("an array", values);
    if (length * type.stride >= 2 ** 32) throw new RangeError("the array does not fit in memory");
    const scalar = scalarOf(type);
    const Given = ArrayBuffer.isView(values) ? classOf(values) : undefined;
    if (Given && type.inout && scalar?.extremes?.some((leaf) => !holds(Given, leaf))) {
      reject(`${scalar.array.name} for an inout array`, Given.name);
    }
    const home = Given && values.buffer === this.exports.memory.buffer ? values.byteOffset : undefined;
    if (home !== undefined) values = new Given(values);
    const lowerRows = () => Array.from({ length }, (_, at) => this.lower(type.element, values[at], []));
    const rows = scalar ? undefined : lowerRows();
    return () => {
      const address = this.allocate(length * type.stride);
      if (type.inout) this.inoutArrays.push({ type, address, values, home });
      if (Given && Given === scalar?.array) this.load(type, address, length).set(values);
      else this.storeRows(type, address, /** @type {Leaf[][]} */ (rows?.map(stored) ?? lowerRows()));
      return address;
    };
  }

  /** @type {(type: ArrayType, address: number, rows: Leaf[][]) => void} */
  storeRows({ leaves, offsets, stride }, address, rows) {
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
    const TypedArray = scalarOf(type)?.array;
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
      if (ArrayBuffer.isView(values)) /** @type {any} */ (values).set(written);
      else for (let at = 0; at < written.length; at++) values[at] = written[at];
    }
    // Only now, because a view's place may hold another argument.
    for (const { values, home } of this.inoutArrays) {
      if (home !== undefined) new (classOf(values))(this.exports.memory.buffer, home, values.length).set(values);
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
  const found = member(host, name);
  if (typeof found !== "function") reject(`a host function named ${name}`, found);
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
    const leaves = stored(marshaller.lowerFields(signature.parameters, values, []));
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
