"""The Wasmtime counterpart of race.mjs. Wasmtime compiles ahead, so nothing needs warming up."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from wasmtime import Config, Engine, Func, FuncType, Linker, Memory, Module, Store, ValType


class Contestant:
    def __init__(self, engine: Engine, entry: dict[str, Any], stdin: bytes) -> None:
        self.seconds: list[float] = []
        self.spent = 0.0
        self.stdin = stdin
        self.unread = iter(stdin)
        self.output = bytearray()
        self.result = ""
        self.store = Store(engine)
        linker = Linker(engine)
        byte = [ValType.i32()]
        linker.define_func("env", "getchar", FuncType([], byte), lambda: next(self.unread, -1))
        linker.define_func("env", "putchar", FuncType(byte, []), self.output.append)
        helper = FuncType(byte + [ValType.i64()] * 5, [ValType.i64()])
        linker.define_func("env", "helper", helper, lambda *_: 0)
        start = time.perf_counter()
        module = Module.from_file(engine, entry["module"])
        self.exports = linker.instantiate(self.store, module).exports(self.store)
        self.compile_seconds = time.perf_counter() - start
        self.values = [value for argument in entry["arguments"] for value in self.place(argument)]

    def place(self, argument: dict[str, Any]) -> list[int]:
        if "hex" not in argument:
            return list(argument.values())
        data = bytes.fromhex(argument["hex"])
        alloc, memory = self.exports["alloc"], self.exports["memory"]
        assert isinstance(alloc, Func) and isinstance(memory, Memory)
        address = alloc(self.store, len(data))
        memory.write(self.store, data, address)
        return [address, argument["count"]]

    def sample(self) -> None:
        self.unread = iter(self.stdin)
        self.output.clear()
        main = self.exports["main"]
        assert isinstance(main, Func)
        start = time.perf_counter()
        result = main(self.store, *self.values)
        self.seconds.append(time.perf_counter() - start)
        self.spent += self.seconds[-1]
        self.result = str(result)

    def wants_sample(self, job: dict[str, Any]) -> bool:
        if self.spent < job["seconds_each"]:
            return len(self.seconds) < 5000
        return bool(
            len(self.seconds) < job["least_samples"] and self.seconds[0] < job["slow_seconds"]
        )


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    config = Config()
    config.wasm_exceptions = True
    engine = Engine(config)
    contestants = [Contestant(engine, e, bytes.fromhex(job["input"])) for e in job["contestants"]]
    while waiting := [contestant for contestant in contestants if contestant.wants_sample(job)]:
        min(waiting, key=lambda contestant: contestant.spent).sample()
    reports = [
        {
            "cold": c.compile_seconds + c.seconds[0],
            "early": c.seconds[1:10] or c.seconds,
            "seconds": c.seconds,
            "result": c.result,
            "output": c.output.hex(),
        }
        for c in contestants
    ]
    print(json.dumps(reports))


main()
