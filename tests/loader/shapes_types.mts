// Only type-checked: each marked line must be an error, and no other.
// @ts-types="./shapes.d.mts"
import { GuestError, instantiate, type PointValue } from "./shapes.mjs";

const { main, exports } = await instantiate(fetch("shapes.wasm"), { ask: (question) => BigInt(question) });
const points: PointValue[] = [{ x: 1, y: 2 }];
const counts = new Uint16Array(1);

const [reply, range] = main({ tag: "Shift", fields: { by: points[0] } }, [1], points, counts);
export const answer: bigint = reply.tag === "Answer" ? reply.fields[0] : BigInt(range.byteLength);
export const raw: WebAssembly.Exports = exports;
export const refused = (error: GuestError): boolean => error.kind === "Refused";

// @ts-expect-error: an i64 is a bigint.
main({ tag: "Read", fields: [1] }, [], points, counts);
// @ts-expect-error: the array has the wrong element type.
main({ tag: "Range", fields: [1] }, [], points, new Uint8Array(1));
// @ts-expect-error: the host is missing.
await instantiate(new Uint8Array());
