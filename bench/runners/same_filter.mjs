// same_filter.mjs CASES A.wasm B.wasm fails if the two filters differ on a packet, or on a start of one.
import { readFileSync } from "node:fs";

const [cases, ...modules] = process.argv.slice(2);
/** @type {Record<string, any>[]} */
const filters = modules.map((path) => new WebAssembly.Instance(new WebAssembly.Module(readFileSync(path))).exports);

/** @type {(filter: Record<string, any>, packet: Uint8Array, wireLength: number) => string} */
function outcome({ main, alloc, reset, memory, error }, packet, wireLength) {
  reset();
  const address = alloc(packet.length);
  new Uint8Array(memory.buffer).set(packet, address);
  try {
    return `${main(address, packet.length, wireLength)}, error ${error.value}`;
  } catch {
    return `a trap, error ${error.value}`;
  }
}

for (const { hex, wire_length } of JSON.parse(readFileSync(cases, "utf8")).packets) {
  const whole = Buffer.from(hex, "hex");
  for (let length = 0; length <= whole.length; length++) {
    const [one, other] = filters.map((filter) => outcome(filter, whole.subarray(0, length), wire_length));
    if (one !== other) throw new Error(`${one} against ${other} on ${hex.slice(0, 2 * length)}`);
  }
}
