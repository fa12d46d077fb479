"""Answers the requests of ../protocol.h on Wasmtime.

Each argument is NAME=VALUE and sets a property of wasmtime.Config.

Wasmtime's Python package can neither throw a Wasm exception nor read one, so two small modules do:
one stands between the guest and its imports, the other between this script and `main`.
"""

import functools
import itertools
import json
import os
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypedDict

import wasmtime

Json = dict[str, Any]
WasmValue = int | float
FORMATS = {"i32": "<i", "i64": "<q", "f64": "<d"}
HOST_TAG = "host"
# With PYTHONUNBUFFERED, sys.stdout may write only a part.
OUTPUT = os.fdopen(1, "wb")


class Signature(TypedDict):
    name: str
    parameters: list[str]
    results: list[str]
    gives_bool: bool


def receive_frame() -> bytes:
    return sys.stdin.buffer.read(struct.unpack("<I", sys.stdin.buffer.read(4))[0])


def send_frame(frame: bytes) -> None:
    OUTPUT.write(struct.pack("<I", len(frame)) + frame)
    OUTPUT.flush()


def send(message: Json) -> None:
    send_frame(json.dumps(message).encode())


def replies() -> Iterator[str]:
    while True:
        send({"replies": True})
        yield from json.loads(receive_frame()) or itertools.repeat("-1")


def from_bits(kind: str, bits: str) -> WasmValue:
    packed = struct.pack("<Q", int(bits) % 2**64)
    value: WasmValue = struct.unpack_from(FORMATS[kind], packed)[0]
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
    """One instance of a module."""

    def __init__(self, engine: wasmtime.Engine, job: Json, binary: bytes) -> None:
        self.signature: Signature = job["main"]
        self.store = wasmtime.Store(engine)
        self.answer: Json = {}
        self.replies = replies()
        self.throws: Iterator[bool] = iter(())

        imports: list[Signature] = job["imports"]
        hosts = [self.host_function(index, one) for index, one in enumerate(imports)]
        thrower = self.instantiate(compile_text(engine, thrower_text(imports)), hosts)
        env = {one["name"]: thrower[str(index)] for index, one in enumerate(imports)}
        module = wasmtime.Module(engine, binary)
        self.exports = self.instantiate(module, [env[str(one.name)] for one in module.imports])

        tags = [Signature(name=HOST_TAG, parameters=[], results=[], gives_bool=False)]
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
            send({"host": index, "arguments": to_bits(signature["parameters"], values)})
            throws = int(next(self.throws))
            if not signature["results"]:
                return throws
            kind, reply = signature["results"][0], "0" if throws else next(self.replies)
            if signature["gives_bool"]:
                return int(reply) & 1, throws
            return float(reply) if kind == "f64" else from_bits(kind, reply), throws

        return self.function(signature["parameters"], [*signature["results"], "i32"], play)

    def reporter(self, tag: Signature) -> wasmtime.Func:
        def report(*values: WasmValue) -> None:
            if tag["name"] == HOST_TAG:
                self.answer["host_threw"] = True
            else:
                self.answer["payload"] = to_bits(tag["parameters"], values)

        return self.function(tag["parameters"], [], report)

    def place(self, reset: bool, frame: bytes) -> Json:
        if reset:
            self.exports["reset"](self.store)
        address = self.exports["alloc"](self.store, len(frame)) % 2**32
        if frame:
            self.exports["memory"].write(self.store, frame, address)
        return {"address": address}

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.exports["memory"].read(self.store, address, address + size))

    def call(self, bits: list[str], throwing_calls: list[int]) -> Json:
        self.answer, self.replies = {}, replies()
        self.throws = (number in throwing_calls for number in itertools.count())
        kinds = self.signature["results"]
        try:
            returned = self.main(self.store, *map(from_bits, self.signature["parameters"], bits))
        except (wasmtime.Trap, wasmtime.WasmtimeError) as trap:
            for name in ("error", "error_id"):
                exported = self.exports.get(name)
                self.answer[name] = exported.value(self.store) if exported else 0
            return {**self.answer, "failure": str(trap)}
        return {"results": to_bits(kinds, [returned] if len(kinds) == 1 else returned or [])}


def make_engine(settings: Sequence[str]) -> wasmtime.Engine:
    config = wasmtime.Config()
    config.wasm_exceptions = True
    for setting in settings:
        name, value = setting.split("=", 1)
        setattr(config, name, int(value) if value.isdigit() else value)
    return wasmtime.Engine(config)


def main() -> None:
    engine = make_engine(sys.argv[1:])
    while True:
        request = json.loads(receive_frame())
        try:
            if "load" in request:
                runner = Runner(engine, request["load"], receive_frame())
                send({})
            elif "place" in request:
                send(runner.place(request["place"]["reset"], receive_frame()))
            elif "read" in request:
                send_frame(runner.read(*request["read"]))
            else:
                send(runner.call(request["call"], request["throwing_calls"]))
        except (wasmtime.Trap, wasmtime.WasmtimeError) as failure:
            send({"failure": str(failure)})


if __name__ == "__main__":
    main()
