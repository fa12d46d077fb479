// race_commands.mjs SCRATCH_FILE ROUNDS MODULE... runs WASI commands in turn, and prints a report on
// each. See harness/lua.py.
import { closeSync, openSync, readFileSync } from "node:fs";
import process from "node:process";
import { WASI } from "node:wasi";

const [scratch, rounds, ...files] = process.argv.slice(2);

const contestants = files.map((file) => {
  const start = performance.now();
  const module = new WebAssembly.Module(readFileSync(file));
  const compiling = (performance.now() - start) / 1000;
  return { module, compiling, seconds: /** @type {number[]} */ ([]), output: "" };
});
for (let round = 0; round < Number(rounds); ++round) {
  for (const contestant of contestants) {
    const stdout = openSync(scratch, "w");
    const wasi = new WASI({ version: "preview1", args: ["lua"], stdout, returnOnExit: true });
    const instance = new WebAssembly.Instance(contestant.module, {
      wasi_snapshot_preview1: wasi.wasiImport,
    });
    const start = performance.now();
    const status = wasi.start(instance);
    contestant.seconds.push((performance.now() - start) / 1000);
    if (status !== 0) throw new Error(`a command ended with status ${status}`);
    closeSync(stdout);
    contestant.output = readFileSync(scratch, "utf8");
  }
}
console.log(JSON.stringify(contestants));
