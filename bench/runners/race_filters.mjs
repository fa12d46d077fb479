// race_filters.mjs BATCH SAMPLES STAGE_MODULE C_MODULE calls two builds of a filter once for each
// packet, and prints their times for one call. See harness/wasm_input.py.
import { readFileSync } from "node:fs";
import process from "node:process";

const [batchFile, samples, ...files] = process.argv.slice(2);
const batch = readFileSync(batchFile);
const ROUNDS = 200;

/** @type {number[]} */
const starts = [];
/** @type {number[]} */
const lengths = [];
for (let at = 0; at < batch.length; at += 4 + batch.readUInt32LE(at)) {
  starts.push(at + 4);
  lengths.push(batch.readUInt32LE(at));
}

const contestants = files.map((file) => {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(file)));
  const memory = /** @type {WebAssembly.Memory} */ (exports.memory);
  const base = memory.grow(Math.ceil(batch.length / 65536)) * 65536;
  new Uint8Array(memory.buffer).set(batch, base);
  // A loop of its own for each module, so that the engine can inline the call in both.
  const loop = new Function(
    "main",
    "starts",
    "lengths",
    `let accepted = 0; // ${JSON.stringify(files.indexOf(file))}
     for (let round = 0; round < ${ROUNDS}; ++round)
       for (let at = 0; at < starts.length; ++at)
         if (main(${base} + starts[at], lengths[at], lengths[at]) !== 0) accepted += at + 1;
     return accepted;`,
  );
  return { call: () => loop(exports.main, starts, lengths), seconds: /** @type {number[]} */ ([]) };
});
for (let sample = -20; sample < Number(samples); ++sample) {
  const verdicts = contestants.map(({ call, seconds }) => {
    const start = performance.now();
    const accepted = call();
    if (sample >= 0) seconds.push((performance.now() - start) / 1000 / ROUNDS / starts.length);
    return accepted;
  });
  if (new Set(verdicts).size > 1) throw new Error("the modules disagree");
}
console.log(JSON.stringify(contestants.map(({ seconds }) => seconds)));
