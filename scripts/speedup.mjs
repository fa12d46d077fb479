// Times the three modules of branch_mix that the demo has put in the current folder.
import { readFileSync } from "node:fs";
import process from "node:process";

const elements = Float64Array.from({ length: 4096 }, (_, index) => (index % 13) / 4);
const samples = 15;
const sampleMilliseconds = 20;

/** @typedef {(repetitions: bigint) => number} Main */

/** @type {(name: string, file: string) => Promise<{ name: string, main: Main, times: number[] }>} */
async function load(name, file) {
  const { instance } = await WebAssembly.instantiate(readFileSync(file));
  const { alloc, memory, main } = /** @type {any} */ (instance.exports);
  const address = alloc(elements.byteLength);
  new Float64Array(memory.buffer, address).set(elements);
  return { name, main: (repetitions) => main(address, elements.length, repetitions), times: [] };
}

/** @type {(main: Main) => number} */
function nanosecondsPerElement(main) {
  for (let repetitions = 1; ; repetitions *= 2) {
    const start = performance.now();
    main(BigInt(repetitions));
    const elapsed = performance.now() - start;
    if (elapsed >= sampleMilliseconds) return (elapsed * 1e6) / (repetitions * elements.length);
  }
}

const modules = [
  await load("specialized", "specialized.wasm"),
  await load("C interpreter", "interpreter.wasm"),
  await load("hand-written C", "by_hand.wasm"),
];
const results = modules.map(({ main }) => main(3n));
// Taking turns spreads the machine's noise over all.
for (let sample = 0; sample < samples; sample++) {
  for (const { main, times } of modules) times.push(nanosecondsPerElement(main));
}

/** @type {(label: string, cells: string[]) => void} */
const printRow = (label, cells) => console.log(label.padEnd(14) + cells.map((cell) => cell.padStart(12)).join(""));

for (const { times } of modules) times.sort((left, right) => left - right);
const medians = modules.map(({ times }) => times[samples >> 1]);
printRow("ns per element", ["minimum", "median", "relative", "result"]);
modules.forEach(({ name, times }, index) => {
  const figures = [times[0], medians[index], medians[index] / medians[0]];
  printRow(name, [...figures.map((figure) => figure.toFixed(2)), String(results[index])]);
});

if (results.some((result) => !Object.is(result, results[0]))) {
  console.error("The results differ.");
  process.exitCode = 1;
}
