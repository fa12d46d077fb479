// Times branch_mix as interpreter.wasm and as specialized.wasm, which are in the current folder
// with their loaders.
import { readFileSync } from "node:fs";
import process from "node:process";
import { pathToFileURL } from "node:url";

const elements = Float64Array.from({ length: 4096 }, (_, index) => (index % 13) / 4);
const samples = 15;
const sampleMilliseconds = 20;

/** @typedef {(elements: Float64Array, repetitions: bigint) => number} Main */

/** @type {(name: string) => Promise<{ name: string, main: Main, times: number[] }>} */
async function load(name) {
  const { instantiate } = await import(pathToFileURL(`${name}.mjs`).href);
  const { main } = await instantiate(readFileSync(`${name}.wasm`));
  return { name, main, times: [] };
}

/** @type {(main: Main) => number} */
function nanosecondsPerElement(main) {
  for (let repetitions = 1; ; repetitions *= 2) {
    const start = performance.now();
    main(elements, BigInt(repetitions));
    const elapsed = performance.now() - start;
    if (elapsed >= sampleMilliseconds) return (elapsed * 1e6) / (repetitions * elements.length);
  }
}

const modules = [await load("interpreter"), await load("specialized")];
const results = modules.map(({ main }) => main(elements, 3n));
// Taking turns spreads the machine's noise over both.
for (let sample = 0; sample < samples; sample++) {
  for (const { main, times } of modules) times.push(nanosecondsPerElement(main));
}

/** @type {(label: string, cells: string[]) => void} */
const printRow = (label, cells) => console.log(label.padEnd(14) + cells.map((cell) => cell.padStart(12)).join(""));

printRow("ns per element", ["minimum", "median", "result"]);
const [slow, fast] = modules.map(({ name, times }, index) => {
  times.sort((left, right) => left - right);
  const figures = [times[0], times[samples >> 1]];
  printRow(name, [...figures.map((figure) => figure.toFixed(2)), String(results[index])]);
  return figures;
});
printRow("speed-up", slow.map((figure, index) => `${(figure / fast[index]).toFixed(0)}x`));

if (!Object.is(results[0], results[1])) {
  console.error("The results differ.");
  process.exitCode = 1;
}
