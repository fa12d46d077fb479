// Written by Stagecraft: calls a module's exports with JavaScript values.

/**
 * The module's interface, as its custom section has it.
 * @typedef {{ name?: string, type: string | number, written_back?: boolean }} Field
 * @typedef {{ name: string, fields: Field[] }} Fields
 * @typedef {{ name: string, parameters: Field[], result: string | number }} Signature
 * @typedef {{ exports: Signature[], imports?: Signature[], errors?: Fields[], state_layout?: string,
 *   state?: { name: string, type: string | number, offset: number, length?: number, in_heap?: true }[],
 *   types?: (Fields | { variants: Fields[] } | { element: string | number, inout: boolean })[] }} Interface
 */

/**
 * @typedef {number | bigint} Leaf
 * @typedef {Leaf | (() => number)} Lowered A leaf, or what stores an array and gives its address.
 * @typedef {{ memory: WebAssembly.Memory, alloc: (bytes: number) => number, reset?: () => void }
 *   & Record<string, any>} Exports
 * @typedef {{ accessor: string, wasm: string, bytes: number, lower: (value: unknown) => Leaf,
 *   lift: (leaf: Leaf) => unknown, array?: any, extremes?: Leaf[] }} Scalar
 */

/** @type {Interface} */
const signature = JSON.parse("$INTERFACE");
/** By the value of the module's `error`. A declared error goes by its own name. */
const errorKinds = ["$ERROR_KINDS"];

/** An error of the guest program, or a resource that it used up. */
export class GuestError extends Error {
  /**
   * @param {string} kind
   * @param {number} code
   * @param {unknown} payload
   * @param {[string, number, number, string]} [site]
   */
  constructor(kind, code, payload, site) {
    const [file, line, column, guest] = site ?? [];
    super(`${kind}${line ? ` at ${file}:${line}:${column}` : ""}${guest ? ` (${guest})` : ""}`);
    this.place = site && { file, line, column, guest };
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
    wasm: wide ? "i64" : "i32",
    bytes: bits / 8,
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

/** @type {(bits: 32 | 64, array: Scalar["array"], large: number) => Scalar} */
const float = (bits, array, large) => ({
  accessor: `Float${bits}`,
  wasm: `f${bits}`,
  bytes: bits / 8,
  array,
  extremes: [large],
  lower: (value) => (typeof value === "number" ? value : reject("a number", value)),
  lift: (leaf) => leaf,
});

/** @type {Record<string, Scalar>} */
const scalars = {
  bool: {
    accessor: "Uint8",
    wasm: "i32",
    bytes: 1,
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
  f32: float(32, Float32Array, 2 ** 127),
  f64: float(64, Float64Array, Number.MAX_VALUE),
};

/** A type, with the leaves that Wasm passes for it. It is one of four kinds. */
class Shape {
  /** @type {Scalar | undefined} */ scalar;
  /** @type {Shape[] | undefined} Of a tuple, a struct or a variant. */ fields;
  /** @type {Shape[] | undefined} */ variants;
  /** @type {Shape | undefined} */ element;
  /** @type {string[] | undefined} Of the fields, if all have one. */ names;
  /** @type {Scalar[]} */ leaves = [];
  name = "";
  inout = false;
  /** @type {{ offsets: number[], stride: number } | undefined} */ #layout;

  /** @param {Partial<Shape>} parts */
  constructor(parts) {
    Object.assign(this, parts);
  }

  /** In memory. */
  get layout() {
    if (this.#layout) return this.#layout;
    let end = 0;
    let alignment = 1;
    const offsets = this.leaves.map(({ bytes }) => {
      alignment = Math.max(alignment, bytes);
      end = Math.ceil(end / bytes) * bytes + bytes;
      return end - bytes;
    });
    return (this.#layout = { offsets, stride: Math.ceil(end / alignment) * alignment });
  }
}

/** @type {Record<string | number, Shape>} */
const shapes = { "()": new Shape({ fields: [] }) };

/** @type {(record: Fields) => Shape} */
function recordShape({ name, fields: described }) {
  const fields = described.map(({ type }) => shapes[type]);
  const names = described.flatMap((field) => field.name ?? []);
  const areNamed = names.length > 0 && names.length === fields.length;
  return new Shape({ name, fields, names: areNamed ? names : undefined, leaves: fields.flatMap(({ leaves }) => leaves) });
}

/** @type {(parameters: Field[]) => Shape} */
const listShape = (parameters) => recordShape({ name: "", fields: parameters.map(({ type }) => ({ type })) });

for (const [name, scalar] of Object.entries(scalars)) shapes[name] = new Shape({ scalar, leaves: [scalar] });
signature.types?.forEach((type, index) => {
  if ("fields" in type) {
    shapes[index] = recordShape(type);
  } else if ("variants" in type) {
    const variants = type.variants.map(recordShape);
    shapes[index] = new Shape({ variants, leaves: [scalars.u32, ...variants.flatMap(({ leaves }) => leaves)] });
  } else {
    shapes[index] = new Shape({ element: shapes[type.element], inout: type.inout, leaves: [scalars.u32, scalars.u32] });
  }
});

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
  /** @type {Record<number, [string, number, number, string]>} */
  sites = {};
  /** @type {{ element: Shape, address: number, values: any, home?: number }[]} */
  inoutArrays = [];
  exports = /** @type {Exports} */ ({});
  running = false;

  /** @type {(shape: Shape, value: any, leaves: Lowered[]) => Lowered[]} */
  lower({ scalar, fields, names, variants, element, inout }, value, leaves) {
    if (scalar) {
      leaves.push(scalar.lower(value));
    } else if (element) {
      leaves.push(this.lowerArray(element, inout, value), value.length);
    } else if (variants) {
      this.lowerSum(variants, value, leaves);
    } else if (fields) {
      if (!names && (value?.length ?? 0) !== fields.length) reject(`${fields.length} values`, value);
      fields.forEach((field, at) => this.lower(field, names ? member(value, names[at]) : value[at], leaves));
    }
    return leaves;
  }

  /** @type {(variants: Shape[], value: any, leaves: Lowered[]) => void} */
  lowerSum(variants, value, leaves) {
    const tag = variants.findIndex(({ name }) => name === value?.tag);
    if (tag < 0) reject(`the tag ${variants.map(({ name }) => name).join(" or ")}`, value?.tag);
    leaves.push(tag);
    variants.forEach((variant, at) => {
      if (at === tag) this.lower(variant, value.fields, leaves);
      else for (const { wasm } of variant.leaves) leaves.push(wasm === "i64" ? 0n : 0);
    });
  }

  /** @type {(bytes: number) => number} */
  allocate(bytes) {
    try {
      return this.exports.alloc(bytes) >>> 0;
    } catch (thrown) {
      throw this.explain(thrown);
    }
  }

  /**
   * Storing waits until every argument is lowered, since it may overwrite or detach one that is a
   * view of the module's memory.
   * @type {(element: Shape, inout: boolean, values: any) => () => number}
   */
  lowerArray(element, inout, values) {
    const length = typeof values === "object" ? values?.length : undefined;
    if (!Number.isSafeInteger(length) || length < 0) reject("an array", values);
    const { scalar, layout: { stride } } = element;
    if (length * stride >= 2 ** 32) throw new RangeError("the array does not fit in memory");
    const Given = ArrayBuffer.isView(values) ? classOf(values) : undefined;
    if (Given && inout && scalar?.extremes?.some((leaf) => !holds(Given, leaf))) {
      reject(`${scalar.array.name} for an inout array`, Given.name);
    }
    const home = Given && values.buffer === this.exports.memory.buffer ? values.byteOffset : undefined;
    if (home !== undefined) values = new Given(values);
    const lowerRows = () => Array.from({ length }, (_, at) => this.lower(element, values[at], []));
    const rows = scalar ? undefined : lowerRows();
    return () => {
      const address = this.allocate(length * stride);
      if (inout) this.inoutArrays.push({ element, address, values, home });
      if (Given && Given === scalar?.array) this.load(element, address, length).set(values);
      else this.storeRows(element, address, rows?.map(stored) ?? lowerRows());
      return address;
    };
  }

  /** @type {(element: Shape, address: number, rows: Lowered[][]) => void} */
  storeRows({ leaves, layout: { offsets, stride } }, address, rows) {
    const view = /** @type {any} */ (new DataView(this.exports.memory.buffer));
    leaves.forEach(({ accessor }, at) => {
      const set = view[`set${accessor}`].bind(view);
      rows.forEach((row, index) => set(address + index * stride + offsets[at], row[at], true));
    });
  }

  /**
   * The value whose leaves start at `at`.
   * @type {(shape: Shape, leaves: Leaf[], at?: number) => any}
   */
  lift({ scalar, fields = [], names, variants, element }, leaves, at = 0) {
    if (scalar) return scalar.lift(leaves[at]);
    if (element) return this.load(element, Number(leaves[at]) >>> 0, Number(leaves[at + 1]) >>> 0).slice();
    if (variants) {
      const tag = Number(leaves[at++]);
      for (let before = 0; before < tag; before++) at += variants[before].leaves.length;
      const variant = variants[tag];
      return variant.fields?.length ? { tag: variant.name, fields: this.lift(variant, leaves, at) } : { tag: variant.name };
    }
    if (fields.length === 0) return undefined;
    const values = fields.map((field) => this.lift(field, leaves, (at += field.leaves.length) - field.leaves.length));
    return names ? Object.fromEntries(names.map((name, index) => [name, values[index]])) : values;
  }

  /**
   * A view if the elements are numbers, and otherwise a copy.
   * @type {(element: Shape, address: number, length: number) => any}
   */
  load(element, address, length) {
    const TypedArray = element.scalar?.array;
    if (TypedArray) return new TypedArray(this.exports.memory.buffer, address, length);
    const view = /** @type {any} */ (new DataView(this.exports.memory.buffer));
    const getters = element.leaves.map(({ accessor }) => view[`get${accessor}`].bind(view));
    const { offsets, stride } = element.layout;
    return Array.from({ length }, (_, index) =>
      this.lift(element, getters.map((get, at) => get(address + index * stride + offsets[at], true))));
  }

  writeBack() {
    const arrays = this.inoutArrays.splice(0);
    for (const { element, address, values } of arrays) {
      const written = this.load(element, address, values.length);
      if (ArrayBuffer.isView(values)) /** @type {any} */ (values).set(written);
      else for (let at = 0; at < written.length; at++) values[at] = written[at];
    }
    // Only now, because a view's place may hold another argument.
    for (const { values, home } of arrays) {
      if (home !== undefined) new (classOf(values))(this.exports.memory.buffer, home, values.length).set(values);
    }
  }

  /** @type {(thrown: unknown) => unknown} */
  explain(thrown) {
    const { exports } = this;
    const code = exports.error.value;
    if (code === 0) return thrown;
    const site = this.sites[exports["debug.site"]?.value];
    if (errorKinds[code] || !signature.errors) return new GuestError(errorKinds[code], code, undefined, site);
    const error = recordShape(signature.errors[exports.error_id.value]);
    const leaves = error.leaves.map(({ wasm }, at) => exports[`payload.${at}.${wasm}`]?.value);
    return new GuestError(error.name, code, leaves.includes(undefined) ? undefined : this.lift(error, leaves), site);
  }

  /** @type {(name: string) => void} */
  requireIdle(name) {
    if (this.running) throw new Error(`a host function must not call ${name} on the same instance`);
  }

  /** @type {(entry: Function, leaves: Leaf[]) => any} */
  run(entry, leaves) {
    this.running = true;
    try {
      return entry(...leaves);
    } catch (thrown) {
      throw this.explain(thrown);
    } finally {
      this.running = false;
    }
  }
}

/** An array in the module's memory whose elements are not numbers. */
class View {
  #marshaller;
  #element;
  #address;

  /**
   * @param {Marshaller} marshaller
   * @param {Shape} element
   * @param {number} address
   * @param {number} length
   */
  constructor(marshaller, element, address, length) {
    this.#marshaller = marshaller;
    this.#element = element;
    this.#address = address;
    this.length = length;
    Object.freeze(this);
  }

  /** @type {(index: number) => number} */
  #locate(index) {
    if (!Number.isInteger(index) || index < 0 || index >= this.length) throw new RangeError(`there is no element ${index}`);
    return this.#address + index * this.#element.layout.stride;
  }

  /** @type {(index: number) => unknown} */
  get(index) {
    return this.#marshaller.load(this.#element, this.#locate(index), 1)[0];
  }

  /** @type {(index: number, value: unknown) => void} */
  set(index, value) {
    this.#marshaller.storeRows(this.#element, this.#locate(index), [this.#marshaller.lower(this.#element, value, [])]);
  }

  *[Symbol.iterator]() {
    for (let index = 0; index < this.length; index++) yield this.get(index);
  }
}

/** @type {(marshaller: Marshaller, host: Record<string, Function>, imported: Signature) => Function} */
function bindImport(marshaller, host, { name, parameters, result }) {
  const found = member(host, name);
  if (typeof found !== "function") reject(`a host function named ${name}`, found);
  const taken = parameters.map(({ type }) => shapes[type]);
  return (/** @type {Leaf[]} */ ...leaves) => {
    let next = 0;
    const values = taken.map((shape) => {
      const at = (next += shape.leaves.length) - shape.leaves.length;
      if (!shape.element || !shape.inout) return marshaller.lift(shape, leaves, at);
      const place = /** @type {const} */ ([shape.element, Number(leaves[at]) >>> 0, Number(leaves[at + 1])]);
      return shape.element.scalar?.array ? marshaller.load(...place) : new View(marshaller, ...place);
    });
    const reply = host[name](...values);
    return shapes[result].scalar?.lower(reply);
  };
}

/**
 * Gives an `inout` struct its new value. The structs and arrays in it stay the objects that they
 * are, unless an array has another length.
 * @type {(shape: Shape, old: any, fresh: any) => unknown}
 */
function update({ fields, names, element }, old, fresh) {
  if (fields?.length) {
    fields.forEach((field, at) => (old[names?.[at] ?? at] = update(field, old[names?.[at] ?? at], fresh[names?.[at] ?? at])));
  } else if (element && old.length === fresh.length) {
    if (ArrayBuffer.isView(old)) /** @type {any} */ (old).set(fresh);
    else for (let at = 0; at < fresh.length; at++) old[at] = fresh[at];
  } else {
    return fresh;
  }
  return old;
}

/** @type {(marshaller: Marshaller, entry: Signature) => (...values: unknown[]) => unknown} */
function bindEntry(marshaller, { name, parameters, result }) {
  const [taken, given] = [listShape(parameters), shapes[result]];
  const changed = parameters.flatMap(({ type, written_back }, at) => (written_back ? [{ shape: shapes[type], at }] : []));
  return (...values) => {
    marshaller.requireIdle(name);
    // Each call takes over the memory of the one before, so repeated calls do not grow it.
    marshaller.exports.reset?.();
    marshaller.inoutArrays = [];
    const leaves = stored(marshaller.lower(taken, values, []));
    let answer;
    try {
      answer = marshaller.lift(given, [marshaller.run(marshaller.exports[name], leaves)].flat());
    } finally {
      marshaller.writeBack();
    }
    if (changed.length === 0) return answer;
    const parts = given === changed[0].shape ? [answer] : answer;
    const fresh = parts.splice(-changed.length);
    changed.forEach(({ shape, at }, index) => update(shape, values[at], fresh[index]));
    return parts[0];
  };
}

/** @type {(marshaller: Marshaller, given: Shape) => (results: any) => unknown} */
function bindResult(marshaller, given) {
  if (given.scalar) return given.scalar.lift;
  if (given.leaves.length > 1) return (results) => marshaller.lift(given, results);
  if (!given.variants?.every(({ fields }) => fields?.length === 0)) return (result) => marshaller.lift(given, [result]);
  const tags = given.variants.map(({ name }) => name);
  return (tag) => ({ tag: tags[tag] });
}

/**
 * The short way, for an entry that takes scalars and at most one read-only typed array.
 * @type {(marshaller: Marshaller, entry: Signature) => (...values: any[]) => unknown}
 */
function bindQuickly(marshaller, entry) {
  const slowly = bindEntry(marshaller, entry);
  const taken = entry.parameters.map(({ type }) => shapes[type]);
  const arrayAt = taken.findIndex(({ element, inout }) => element?.scalar?.array && !inout);
  if (taken.some(({ scalar }, at) => !scalar && at !== arrayAt)) return slowly;
  const { exports } = marshaller;
  const [call, lift] = [exports[entry.name], bindResult(marshaller, shapes[entry.result])];
  const lowers = taken.map(({ scalar }) => scalar?.lower);
  const TypedArray = taken[arrayAt]?.element?.scalar?.array;
  let memory = TypedArray?.of();
  // Growth would detach a view of the module's own memory. To ask a small array for its buffer is slow.
  const isApart = (/** @type {any} */ array) =>
    (array.byteOffset === 0 && array.length <= 64) || (array.buffer !== exports.memory.buffer && array.byteLength < 2 ** 32);
  return (...values) => {
    const array = TypedArray && values[arrayAt];
    if (values.length !== lowers.length || marshaller.running || (TypedArray && !(array instanceof TypedArray && isApart(array)))) {
      return slowly(...values);
    }
    for (let at = 0; at < lowers.length; at++) values[at] = lowers[at]?.(values[at]);
    if (array) {
      exports.reset?.();
      const address = marshaller.allocate(array.byteLength);
      if (memory.length === 0) memory = new TypedArray(exports.memory.buffer);
      memory.set(array, address / TypedArray.BYTES_PER_ELEMENT);
      for (let at = values.length; at > arrayAt + 1; at--) values[at] = values[at - 1];
      values[arrayAt] = address;
      values[arrayAt + 1] = array.length;
    }
    return lift(marshaller.run(call, values));
  };
}

/** @type {(marshaller: Marshaller) => object} */
function bindState(marshaller) {
  const { exports } = marshaller;
  const [start, size] = ["state.address", "state.bytes"].map((name) => exports[name]?.value ?? 0);
  const state = {};
  for (const { name, type, offset, length = 1, in_heap } of signature.state ?? []) {
    if (in_heap) continue;
    const { element } = shapes[type];
    const view = new View(marshaller, element ?? shapes[type], start + offset, length);
    /** @type {PropertyDescriptor} */
    let access = { get: () => view.get(0), set: (value) => view.set(0, value) };
    if (element) access = { get: () => (element.scalar?.array ? marshaller.load(element, start + offset, length) : view) };
    Object.defineProperty(state, name, { ...access, enumerable: true });
  }
  const layout = Uint8Array.from(signature.state_layout ?? "", (digit) => digit.charCodeAt(0));
  // State that points into the heap is saved with all of memory.
  const isWhole = signature.state?.some(({ in_heap }) => in_heap);
  const block = () => {
    if (isWhole) return new Uint8Array(exports.memory.buffer);
    return size === 0 ? new Uint8Array() : new Uint8Array(exports.memory.buffer, start, size);
  };
  return {
    state: Object.seal(state),
    saveState() {
      const saved = new Uint8Array(layout.length + block().length);
      saved.set(layout);
      saved.set(block(), layout.length);
      return saved;
    },
    restoreState(/** @type {Uint8Array} */ saved) {
      marshaller.requireIdle("restoreState");
      const bytes = saved?.length - layout.length;
      const fits = isWhole ? bytes > start && bytes % 65536 === 0 : bytes === size;
      if (!fits || layout.some((byte, at) => saved[at] !== byte)) {
        throw new TypeError("these bytes were not saved from a module with the same state");
      }
      if (bytes > block().length) exports.memory.grow((bytes - block().length) / 65536);
      block().set(saved.subarray(layout.length));
    },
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
  const marshaller = new Marshaller();
  for (const section of WebAssembly.Module.customSections(module, "stagecraft.sites")) {
    marshaller.sites = JSON.parse(new TextDecoder().decode(section));
  }
  const env = Object.fromEntries(
    (signature.imports ?? [])
      .filter(({ name }) => needed.has(name))
      .map((imported) => [imported.name, bindImport(marshaller, host, imported)]),
  );
  const { exports } = await WebAssembly.instantiate(module, { env });
  marshaller.exports = /** @type {Exports} */ (exports);
  const own = { ...bindState(marshaller), exports };
  const entries = signature.exports.map((entry) => {
    let { name } = entry;
    // With a `then`, a promise would call the instance.
    if (Object.hasOwn(own, name) || name === "then") while (name in exports) name += "_";
    return [name, bindQuickly(marshaller, entry)];
  });
  return { ...Object.fromEntries(entries), ...own };
}
