// Fails unless a peer's module is within the engine's limits and, if from weval, was specialized.
import { readFileSync } from "node:fs";
import process from "node:process";

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const { exports } = new WebAssembly.Instance(module, { env: { getchar() {}, putchar() {} } });
if (exports.is_specialized instanceof Function && !exports.is_specialized()) {
  throw new Error("weval gave up, and left the interpreter as it was");
}
