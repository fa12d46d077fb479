// Times forward and inverse runs of task modules, and prints nanoseconds per run as JSON.
// Usage: round_trips.mjs LAYOUT_JSON ROUNDS MODULE...
import { readFileSync } from "node:fs";
import process from "node:process";

/** @typedef {Record<"state_words" | "witness_words" | "entries" | "log_words", number>} Layout */
/** @typedef {{forward: number, inverse: number}} Sample */

const PREPARE = 0;
const FORWARD = 1;
const INVERSE = 3;
const CANONICAL = 0;
const ENTRY_WORDS = 8;
// Each timed span covers this many runs, each on arrays of its own.
const RUNS_PER_SPAN = 16;
const SPANS_PER_SAMPLE = 201;
const WARM_UP_SAMPLES = 10;

/**
 * @param {string} path
 * @param {Layout} layout
 * @returns {() => Sample}
 */
function samplerOf(path, layout) {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(path)), {});
  const alloc = /** @type {(bytes: number) => number} */ (exports.alloc);
  const main = /** @type {(...values: (bigint | number)[]) => number[]} */ (exports.main);
  const { state_words: state, witness_words: witness, entries, log_words: logs } = layout;
  const runs = Array.from({ length: RUNS_PER_SPAN }, () =>
    [state, witness, ENTRY_WORDS * entries, logs].map((words) => alloc(8 * words)),
  );

  /** @param {number} action */
  function time(action) {
    const start = performance.now();
    for (const at of runs) {
      const reply = main(
        action, CANONICAL, 0n, 0, 0, at[0], state, at[1], witness, at[2], entries, at[3], logs,
      );
      if (reply[0] !== 0 || reply[2] !== 0) throw new Error(`${path} replied ${reply}`);
    }
    return ((performance.now() - start) * 1e6) / RUNS_PER_SPAN;
  }

  time(PREPARE);
  return () => {
    const spans = Array.from({ length: SPANS_PER_SAMPLE }, () => [time(FORWARD), time(INVERSE)]);
    /** @param {number} direction */
    const median = (direction) =>
      spans.map((span) => span[direction]).sort((a, b) => a - b)[SPANS_PER_SAMPLE >> 1];
    return { forward: median(0), inverse: median(1) };
  };
}

const [layout, rounds, ...paths] = process.argv.slice(2);
const samplers = paths.map((path) => samplerOf(path, JSON.parse(layout)));
// The modules take turns, so that a change in the machine's load meets them all alike.
const samples = Array.from({ length: WARM_UP_SAMPLES + Number(rounds) }, () =>
  samplers.map((sample) => sample()),
);
console.log(JSON.stringify(samples.slice(WARM_UP_SAMPLES)));
