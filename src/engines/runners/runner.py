"""Plays the calls of a request on Wasmtime. It knows Wasm's types and none of Core's.

../protocol.h describes the request, which comes on standard input, and the response. Each argument
is NAME=VALUE and sets a property of wasmtime.Config.

Wasmtime's Python package can neither throw a Wasm exception nor read one, so two small modules do:
one stands between the guest and its imports, the other between this script and `main`.
"""

import functools
import json
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import wasmtime

Json = dict[str, Any]
WasmValue = int | float
FORMATS = {"i32": "<i", "i64": "<q", "f64": "<d"}
HOST_TAG = "host"


class Signature(TypedDict):
    name: str
    parameters: list[str]
    results: list[str]


def from_bits(kind: str, bits: str) -> WasmValue:
    value: WasmValue = struct.unpack_from(FORMATS[kind], struct.pack("<Q", int(bits)))[0]
    return value


def to_bits(kinds: Sequence[str], values: Sequence[WasmValue]) -> list[str]:
    pairs = zip(kinds, values, strict=True)
    return [str(int.from_bytes(struct.pack(FORMATS[k], v), "little")) for k, v in pairs]


def type_text(parameters: Sequence[str], results: Sequence[str] = ()) -> str:
    return f"(param {' '.join(parameters)}) (result {' '.join(results)})"


def forwarded(parameters: Sequence[str]) -> str:
    return " ".join(f"local.get {index}" for index in range(len(parameters)))


def thrower_text(imports: Sequence[Signature]) -> str:
    """Each import gains a last result, which says whether to throw."""
    imported = exported = ""
    for index, one in enumerate(imports):
        parameters, results = one["parameters"], one["results"]
        imported += f'(import "" "" (func {type_text(parameters, [*results, "i32"])}))'
        exported += f"""(func (export "{index}") {type_text(parameters, results)}
            {forwarded(parameters)} call {index} if throw 0 end)"""
    return f'(module {imported} (tag (export "{HOST_TAG}")) {exported})'


def catcher_text(main: Signature, tags: Sequence[Signature]) -> str:
    """Hands the payload of a known tag to that tag's reporter. Any exception ends in a trap."""
    main_type = type_text(main["parameters"], main["results"])
    catches = " ".join(f"(catch {index} $caught{index})" for index in range(len(tags)))
    body = f"try_table {catches} (catch_all $other) {forwarded(main['parameters'])}"
    body += " call $main return end unreachable"
    imported = f'(import "" "" (func $main {main_type}))'
    for index, tag in enumerate(tags):
        payload = " ".join(tag["parameters"])
        imported += f'(import "" "" (tag (param {payload})))'
        imported += f'(import "" "" (func $report{index} (param {payload})))'
        body = f"block $caught{index} (result {payload}) {body} end call $report{index} unreachable"
    function = f'(func (export "main") {main_type} block $other {body} end unreachable)'
    return f"(module {imported} {function})"


@functools.cache
def compile_text(engine: wasmtime.Engine, text: str) -> wasmtime.Module:
    return wasmtime.Module(engine, text)


class Runner:
    """One instance of a job's module."""

    def __init__(self, engine: wasmtime.Engine, job: Json) -> None:
        self.job = job
        self.store = wasmtime.Store(engine)
        self.call: Json = {}
        self.response: Json = {}
        self.replies_taken = 0

        imports: list[Signature] = job["imports"]
        hosts = [self.host_function(index, one) for index, one in enumerate(imports)]
        thrower = self.instantiate(compile_text(engine, thrower_text(imports)), hosts)
        env = {one["name"]: thrower[str(index)] for index, one in enumerate(imports)}
        module = wasmtime.Module(engine, bytes.fromhex(job["module"]))
        self.exports = self.instantiate(module, [env[str(one.name)] for one in module.imports])

        tags: list[Signature] = [{"name": HOST_TAG, "parameters": [], "results": []}]
        tags += [tag for tag in job["tags"] if tag["name"] in self.exports]
        links = [self.exports["main"]]
        for tag in tags:
            owner = thrower if tag["name"] == HOST_TAG else self.exports
            links += [owner[tag["name"]], self.reporter(tag)]
        catcher = compile_text(engine, catcher_text(job["main"], tags))
        self.main = self.instantiate(catcher, links)["main"]

    def instantiate(self, module: wasmtime.Module, imports: Sequence[Any]) -> Json:
        return dict(wasmtime.Instance(self.store, module, imports).exports(self.store))

    def function(
        self, parameters: list[str], results: list[str], body: Callable[..., object]
    ) -> wasmtime.Func:
        def types(kinds: list[str]) -> list[wasmtime.ValType]:
            return [getattr(wasmtime.ValType, kind)() for kind in kinds]

        return wasmtime.Func(self.store, wasmtime.FuncType(types(parameters), types(results)), body)

    def host_function(self, index: int, signature: Signature) -> wasmtime.Func:
        def play(*values: WasmValue) -> int | tuple[WasmValue, int]:
            events = self.response["host_calls"]
            throws = int(len(events) in self.call["throwing_calls"])
            events.append([index, to_bits(signature["parameters"], values)])
            if not signature["results"]:
                return throws
            replies = self.call["replies"][index]
            reply = replies[min(self.replies_taken, len(replies) - 1)]
            self.replies_taken += 1 - throws
            return from_bits(signature["results"][0], reply), throws

        return self.function(signature["parameters"], [*signature["results"], "i32"], play)

    def reporter(self, tag: Signature) -> wasmtime.Func:
        def report(*values: WasmValue) -> None:
            if tag["name"] == HOST_TAG:
                self.response["host_threw"] = True
            else:
                self.response.update(tag=tag["name"], payload=to_bits(tag["parameters"], values))

        return self.function(tag["parameters"], [], report)

    def place_image(self) -> int:
        image = bytearray.fromhex(self.call["image"])
        self.exports["reset"](self.store)
        base: int = self.exports["alloc"](self.store, len(image)) % 2**32
        for at in self.call["relocated_words"]:
            struct.pack_into("<I", image, at, struct.unpack_from("<I", image, at)[0] + base)
        if image:
            self.exports["memory"].write(self.store, image, base)
        return base

    def call_main(self, values: list[WasmValue]) -> None:
        kinds = self.job["main"]["results"]
        try:
            returned = self.main(self.store, *values)
        except (wasmtime.Trap, wasmtime.WasmtimeError) as trap:
            self.response["failure"] = str(trap)
            for name in ("error", "error_id"):
                exported = self.exports.get(name)
                self.response[name] = exported.value(self.store) if exported else 0
        else:
            results = [returned] if len(kinds) == 1 else returned or []
            self.response["results"] = to_bits(kinds, results)

    def read_back(self, base: int) -> Json:
        memory = self.exports["memory"]
        start, end = 0, memory.data_len(self.store)
        if self.call["read_back"] == "image":
            start, end = base, base + len(self.call["image"]) // 2
        used = memory.read(self.store, start, end).rstrip(b"\0")
        return {"start": start, "end": end, "bytes": used.hex()}

    def run(self, call: Json) -> Json:
        self.call, self.replies_taken = call, 0
        base = 0 if call["image"] is None else self.place_image()
        self.response = {"base": base, "host_calls": []}
        pairs = zip(self.job["main"]["parameters"], call["arguments"], strict=True)
        values = [from_bits(kind, bits) for kind, bits in pairs]
        for index in call["relocated_arguments"]:
            values[index] += base
        self.call_main(values)
        if self.call["read_back"] != "nothing":
            self.response["memory"] = self.read_back(base)
        return self.response


def run_job(engine: wasmtime.Engine, job: Json) -> Json:
    try:
        runner = Runner(engine, job)
        return {"calls": [runner.run(call) for call in job["calls"]]}
    except (wasmtime.Trap, wasmtime.WasmtimeError) as failure:
        return {"failure": str(failure)}


def make_engine(settings: Sequence[str]) -> wasmtime.Engine:
    config = wasmtime.Config()
    config.wasm_exceptions = True
    for setting in settings:
        name, value = setting.split("=", 1)
        setattr(config, name, int(value) if value.isdigit() else value)
    return wasmtime.Engine(config)


def main() -> None:
    engine = make_engine(sys.argv[1:])
    sys.stdout.write(json.dumps([run_job(engine, job) for job in json.load(sys.stdin)]))


if __name__ == "__main__":
    main()
