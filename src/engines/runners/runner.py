"""Answers the requests of ../protocol.h on Wasmtime.

Each argument is NAME=VALUE and sets a property of wasmtime.Config.

Wasmtime's Python package can neither throw a Wasm exception nor read one, so small modules do: one
stands between the guest and its imports, one between this script and an entry, and one reads a tag.
"""

import functools
import itertools
import json
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import wasmtime

Json = dict[str, Any]
WasmValue = int | float
FORMATS = {"i32": "<i", "i64": "<q", "f32": "<f", "f64": "<d"}
# With PYTHONUNBUFFERED, sys.stdout may write only a part.
OUTPUT = os.fdopen(1, "wb")
host_calls: list[tuple[int, list[str], list[str]]] = []


class LentArray(TypedDict):
    leaf: int
    stride: int
    fill: str


class Signature(TypedDict):
    name: str
    parameters: list[str]
    results: list[str]
    gives_bool: bool
    is_stream: bool
    arrays: list[LentArray]


def receive_frame() -> bytes:
    return sys.stdin.buffer.read(struct.unpack("<I", sys.stdin.buffer.read(4))[0])


def send_frame(frame: bytes) -> None:
    OUTPUT.write(struct.pack("<I", len(frame)) + frame)
    OUTPUT.flush()


def report_host_calls() -> None:
    if host_calls:
        send_frame(json.dumps(host_calls).encode())
        host_calls.clear()


def send(message: object) -> None:
    report_host_calls()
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


def element_bytes(array: LentArray, reply: int) -> bytes:
    if array["fill"].startswith("f"):
        return struct.pack("<d" if array["stride"] == 8 else "<f", reply)
    return struct.pack("<q", reply & 1 if array["fill"] == "bool" else reply)[: array["stride"]]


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
    return f'(module {imported} (tag (export "host")) {exported})'


def catcher_text(main: Signature) -> str:
    """Keeps an exception for `rethrow`, and traps."""
    main_type = type_text(main["parameters"], main["results"])
    return f"""(module (import "" "" (func {main_type})) (global (mut exnref) (ref.null exn))
        (func (export "rethrow") global.get 0 throw_ref)
        (func (export "main") {main_type} ref.null exn global.set 0 block (result exnref)
            try_table (catch_all_ref 0) {forwarded(main["parameters"])} call 0 return end
            unreachable end global.set 0 unreachable))"""


def reader_text(payload: Sequence[str]) -> str:
    """Gives the payload of what `rethrow` throws, and traps unless that has the imported tag."""
    return f"""(module (import "" "" (func)) (import "" "" (tag {type_text(payload)}))
        (func (export "read") {type_text([], payload)}
            block try_table (catch 0 1) (catch_all 0) call 0 end end unreachable))"""


@functools.cache
def compile_text(engine: wasmtime.Engine, text: str) -> wasmtime.Module:
    return wasmtime.Module(engine, text)


class Runner:
    """One instance of a module."""

    def __init__(self, engine: wasmtime.Engine, job: Json, binary: bytes) -> None:
        self.entries: list[Signature] = job["entries"]
        self.entry = 0
        self.store = wasmtime.Store(engine)
        self.readers: dict[tuple[int, str], wasmtime.Func] = {}
        self.replies = replies()
        self.throws: Iterator[bool] = iter(())

        imports: list[Signature] = job["imports"]
        hosts = [self.host_function(index, one) for index, one in enumerate(imports)]
        thrower = self.instantiate(compile_text(engine, thrower_text(imports)), hosts)
        env = {one["name"]: thrower[str(index)] for index, one in enumerate(imports)}
        module = wasmtime.Module(engine, binary)
        self.exports = self.instantiate(module, [env[str(one.name)] for one in module.imports])
        self.exports[".host"] = thrower["host"]
        self.catchers = [
            self.instantiate(compile_text(engine, catcher_text(one)), [self.exports[one["name"]]])
            for one in self.entries
        ]

    def instantiate(self, module: wasmtime.Module, imports: Sequence[Any]) -> Json:
        return dict(wasmtime.Instance(self.store, module, imports).exports(self.store))

    def host_function(self, index: int, signature: Signature) -> wasmtime.Func:
        def play(*values: WasmValue) -> int | tuple[WasmValue, int]:
            lent = [
                (array, int(values[array["leaf"]]) % 2**32, int(values[array["leaf"] + 1]))
                for array in signature["arrays"]
            ]
            contents = [self.read(at, count * array["stride"]).hex() for array, at, count in lent]
            host_calls.append((index, to_bits(signature["parameters"], values), contents))
            if not signature["is_stream"] or 10 in values or len(host_calls) == 500:
                report_host_calls()
            throws = int(next(self.throws))
            for array, at, count in lent:
                if array["fill"] and count and not throws:
                    filling = (element_bytes(array, int(next(self.replies))) for _ in range(count))
                    self.exports["memory"].write(self.store, b"".join(filling), at)
            if not signature["results"]:
                return throws
            kind, reply = signature["results"][0], "0" if throws else next(self.replies)
            if signature["gives_bool"]:
                return int(reply) & 1, throws
            return float(reply) if kind[0] == "f" else from_bits(kind, reply), throws

        def types(kinds: list[str]) -> list[wasmtime.ValType]:
            return [getattr(wasmtime.ValType, kind)() for kind in kinds]

        results = types([*signature["results"], "i32"])
        return wasmtime.Func(
            self.store, wasmtime.FuncType(types(signature["parameters"]), results), play
        )

    def invoke(self, function: wasmtime.Func, results: list[str], *values: WasmValue) -> list[str]:
        returned = function(self.store, *values)
        return to_bits(results, [returned] if len(results) == 1 else returned or [])

    def payload(self, name: str, kinds: list[str]) -> list[str] | None:
        if name not in self.exports:
            return None
        key = (self.entry, name)
        if key not in self.readers:
            reader = compile_text(self.store.engine, reader_text(kinds))
            links = [self.catchers[self.entry]["rethrow"], self.exports[name]]
            self.readers[key] = self.instantiate(reader, links)["read"]
        try:
            return self.invoke(self.readers[key], kinds)
        except wasmtime.Trap:
            return None

    def globals(self, wanted: list[list[str]]) -> list[str] | None:
        if any(name not in self.exports for name, _ in wanted):
            return None
        values = [self.exports[name].value(self.store) for name, _ in wanted]
        return to_bits([kind for _, kind in wanted], values)

    def place(self, reset: bool, frame: bytes) -> Json:
        if reset:
            self.exports["reset"](self.store)
        address = self.exports["alloc"](self.store, len(frame)) % 2**32
        if frame:
            self.exports["memory"].write(self.store, frame, address)
        return {"address": address}

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.exports["memory"].read(self.store, address, address + size))

    def call(self, entry: int, bits: list[str], throwing_calls: list[int]) -> Json:
        self.entry, signature = entry, self.entries[entry]
        self.replies = replies()
        self.throws = (number in throwing_calls for number in itertools.count())
        values = map(from_bits, signature["parameters"], bits)
        try:
            catcher = self.catchers[entry]["main"]
            return {"results": self.invoke(catcher, signature["results"], *values)}
        except (wasmtime.Trap, wasmtime.WasmtimeError) as trap:
            if throwing_calls and self.payload(".host", []) is not None:
                return {"host_threw": True}
            codes = self.exports.keys() & {"error", "error_id"}
            return {"failure": str(trap)} | {c: self.exports[c].value(self.store) for c in codes}


class Guest:
    """Any module, as ../remote_guest.h asks for it. Each method takes the request's frame first."""

    def __init__(self, engine: wasmtime.Engine) -> None:
        self.engine = engine

    def compile(self, frame: bytes) -> None:
        self.module = wasmtime.Module(self.engine, frame)

    def instantiate(self, frame: bytes, imports: list[Json]) -> None:
        self.store = store = wasmtime.Store(self.engine)
        provided = wasmtime.Instance(store, wasmtime.Module(self.engine, frame), []).exports(store)
        self.memory = wasmtime.Memory(store, wasmtime.MemoryType(wasmtime.Limits(0, 0)))
        links = [
            wasmtime.Func(store, one.type, functools.partial(self.ask_host, imports[index], index))
            if isinstance(one.type, wasmtime.FuncType)
            else provided[str(index)]
            for index, one in enumerate(self.module.imports)
        ]
        self.exports: Json = dict(wasmtime.Instance(store, self.module, links).exports(store))
        for item in [*links, *self.exports.values()]:
            if isinstance(item, wasmtime.Memory):
                self.memory = item

    def ask_host(self, signature: Json, index: int, *values: WasmValue) -> object:
        send({"import": index, "arguments": to_bits(signature["parameters"], values)})
        while "guest" in (message := json.loads(receive_frame())):
            self.serve(*message["guest"])
        if message["return"] is None:
            raise wasmtime.Trap("the host threw")
        given = list(map(from_bits, signature["results"], message["return"]))
        return given if len(given) > 1 else next(iter(given), None)

    def call(
        self, _: bytes, name: str, takes: list[str], gives: list[str], bits: list[str]
    ) -> object:
        returned = self.exports[name](self.store, *map(from_bits, takes, bits))
        return to_bits(gives, [returned] if len(gives) == 1 else returned or [])

    def read(self, _: bytes, address: int, size: int) -> bytes:
        return bytes(self.memory.read(self.store, address, address + size))

    def write(self, frame: bytes, address: int) -> bool:
        fits = address + len(frame) <= self.memory.data_len(self.store)
        if fits and frame:
            self.memory.write(self.store, frame, address)
        return fits

    def grow(self, _: bytes, pages: int) -> int:
        return self.memory.grow(self.store, pages)

    def serve(self, method: str, *rest: object) -> None:
        value = None
        try:
            value = getattr(self, method)(receive_frame(), *rest)
            send({"value": None if method == "read" else value})
        except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
            cause = str(error).strip().splitlines()[-1].strip()
            kinds = {"call stack exhausted": "stack", "thrown Wasm exception": "exception"}
            other = "trap" if isinstance(error, wasmtime.Trap) else "other"
            kind = next((kinds[text] for text in kinds if text in str(error)), other)
            send({"failure": cause, "kind": kind})
        send_frame(value if isinstance(value, bytes) else b"")


def make_engine(settings: Sequence[str]) -> wasmtime.Engine:
    config = wasmtime.Config()
    config.wasm_exceptions = True
    for setting in settings:
        name, value = setting.split("=", 1)
        setattr(config, name, int(value) if value.isdigit() else value)
    return wasmtime.Engine(config)


def main() -> None:
    engine = make_engine(sys.argv[1:])
    any_module = Guest(engine)
    while True:
        request = json.loads(receive_frame())
        try:
            if "guest" in request:
                any_module.serve(*request["guest"])
            elif "load" in request:
                runner = Runner(engine, request["load"], receive_frame())
                send({})
            elif "place" in request:
                send(runner.place(request["place"]["reset"], receive_frame()))
            elif "read" in request:
                send_frame(runner.read(*request["read"]))
            elif "payload" in request:
                send(runner.payload(request["payload"]["name"], request["payload"]["parameters"]))
            elif "globals" in request:
                send(runner.globals(request["globals"]))
            else:
                send(runner.call(request["entry"], request["call"], request["throwing_calls"]))
        except (wasmtime.Trap, wasmtime.WasmtimeError) as failure:
            send({"failure": str(failure)})


if __name__ == "__main__":
    main()
