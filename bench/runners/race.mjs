// Times the modules of a job file, interleaved, and prints a report on each. See harness/engines.py.
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {{i32: number} | {i64: number} | {hex: string, count: number}} Argument
 * @typedef {{module: string, arguments: Argument[], warm_up_arguments: Argument[]}} Entry
 * @typedef {object} Exports
 * @property {(...values: (number | bigint)[]) => unknown} main
 * @property {(bytes: number) => number} alloc
 * @property {WebAssembly.Memory} memory
 */

/**
 * @type {{input: string, warm_up_seconds: number, seconds_each: number, least_samples: number,
 *   slow_seconds: number, contestants: Entry[]}}
 */
const job = JSON.parse(readFileSync(process.argv[2], "utf8"));
const input = Buffer.from(job.input, "hex");

class Contestant {
  /** @type {number[]} */
  seconds = [];
  /** @type {number[]} */
  early = [];
  spent = 0;
  /** @type {number[]} */
  output = [];
  read = 0;
  result = "";

  /** @param {Entry} entry */
  constructor(entry) {
    const env = {
      getchar: () => input[this.read++] ?? -1,
      // The eBPF interpreter imports it, and no guest here calls it.
      helper: () => 0n,
      putchar: (/** @type {number} */ byte) => void this.output.push(byte),
    };
    const start = performance.now();
    const module = new WebAssembly.Module(readFileSync(entry.module));
    const { exports } = new WebAssembly.Instance(module, { env });
    /** Compiling and the first call. */
    this.cold = (performance.now() - start) / 1000;
    this.exports = /** @type {Exports} */ (/** @type {unknown} */ (exports));
    this.values = entry.arguments.flatMap((argument) => this.place(argument));
    this.warmUpValues = entry.warm_up_arguments.flatMap((argument) => this.place(argument));
  }

  /**
   * @param {Argument} argument
   * @returns {(number | bigint)[]}
   */
  place(argument) {
    if ("i32" in argument) return [argument.i32];
    if ("i64" in argument) return [BigInt(argument.i64)];
    const bytes = Buffer.from(argument.hex, "hex");
    const address = this.exports.alloc(bytes.length);
    new Uint8Array(this.exports.memory.buffer).set(bytes, address);
    return [address, argument.count];
  }

  /**
   * @param {(number | bigint)[]} values
   * @returns {number} Seconds.
   */
  call(values) {
    this.read = 0;
    this.output = [];
    const start = performance.now();
    const result = this.exports.main(...values);
    const seconds = (performance.now() - start) / 1000;
    this.result = String(result);
    return seconds;
  }

  warmUp() {
    let spent = this.call(this.warmUpValues);
    this.cold += spent;
    while (spent < job.warm_up_seconds) {
      const seconds = this.call(this.warmUpValues);
      if (this.early.length < 9) this.early.push(seconds);
      spent += seconds;
    }
  }

  wantsSample() {
    if (this.spent < job.seconds_each) return this.seconds.length < 5000;
    return this.seconds.length < job.least_samples && this.seconds[0] < job.slow_seconds;
  }

  sample() {
    const seconds = this.call(this.values);
    this.seconds.push(seconds);
    this.spent += seconds;
  }
}

/** Waits, for up to a minute, until the engine's compiler threads fall idle. */
async function settle() {
  for (let waits = 0; waits < 1200; ++waits) {
    const before = process.cpuUsage().user;
    await sleep(50);
    if (process.cpuUsage().user - before < 10_000) return;
  }
}

/** @type {Contestant[]} */
const contestants = [];
for (const entry of job.contestants) {
  const contestant = new Contestant(entry);
  contestant.warmUp();
  contestants.push(contestant);
  await settle();
}
for (let waiting = contestants; waiting.length > 0; ) {
  // Whoever has had least time goes next, so that all meet the same stretch of noise.
  waiting.reduce((least, next) => (next.spent < least.spent ? next : least)).sample();
  waiting = waiting.filter((contestant) => contestant.wantsSample());
}
const reports = contestants.map(({ cold, early, seconds, result, output }) => ({
  cold,
  early: early.length > 0 ? early : seconds.slice(0, 9),
  seconds,
  result,
  output: Buffer.from(output).toString("hex"),
}));
console.log(JSON.stringify(reports));
