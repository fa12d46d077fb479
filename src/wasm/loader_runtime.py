"""Written by Stagecraft: calls a module's exports with Python values, on the package `wasmtime`."""

from __future__ import annotations

import functools
import json
import os
import struct
import typing
from collections import abc
from typing import Any

import wasmtime

_INTERFACE: dict[str, Any] = json.loads("$INTERFACE")
# By the value of the module's `error`. A declared error goes by its own name.
_ERROR_KINDS = ["$ERROR_KINDS"]
_CODES = {"bool": "?", "i8": "b", "i16": "h", "i32": "i", "i64": "q", "f32": "f", "f64": "d"}
_CODES |= {f"u{name[1:]}": code.upper() for name, code in _CODES.items() if name[0] == "i"}

_T = typing.TypeVar("_T")
# A value whose type only the interface knows.
_Dynamic: typing.TypeAlias = Any


class Place(typing.NamedTuple):
    """Where in the interpreter, and its pinned values there."""

    file: str
    line: int
    column: int
    guest: str

    def __str__(self) -> str:
        where = f" at {self.file}:{self.line}:{self.column}" if self.line else ""
        return f"{where} ({self.guest})" if self.guest else where


class GuestError(Exception):
    """An error of the guest program, or a resource that it used up."""

    # In a module built with `--debug`.
    place: Place | None = None

    def __init__(self, kind: str, code: int, payload: object = None) -> None:
        super().__init__(kind, code, payload)
        self.kind = kind
        self.code = code
        self.payload = payload

    def __str__(self) -> str:
        text = self.kind if self.payload is None else f"{self.kind} {self.payload}"
        return f"{text}{self.place or ''}"


def _reject(expected: str, value: object) -> typing.NoReturn:
    raise TypeError(f"expected {expected}, found {value!r:.60}")


def _wasm_type(leaf: str) -> str:
    return leaf if leaf[0] == "f" else "i64" if leaf.endswith("64") else "i32"


def _lower_scalar(leaf: str, value: object) -> int | float:
    """Nothing is cut to fit."""
    if leaf == "bool":
        return int(value) if isinstance(value, bool) else _reject("a bool", value)
    if leaf[0] == "f":
        return float(value) if isinstance(value, int | float) else _reject("a float", value)
    number = value.__index__() if isinstance(value, typing.SupportsIndex) else _reject(leaf, value)
    size = 1 << int(leaf[1:])
    low = -size // 2 if leaf[0] == "i" else 0
    return number if low <= number < low + size else _reject(leaf, value)


def _lift_scalar(leaf: str, value: float) -> object:
    if leaf == "bool":
        return bool(value)
    return value % (1 << int(leaf[1:])) if leaf[0] == "u" else value


class _Shape:
    """A scalar, a record, an enum or an array, with the leaves that Wasm passes for it."""

    def __init__(self, described: abc.Mapping[str, Any]) -> None:
        self.name: str = described.get("name", "")
        self.scalar: str = described.get("scalar", "")
        self.inout: bool = described.get("inout", False)
        self.element = _SHAPES[described["element"]] if "element" in described else None
        self.variants = [_Shape(variant) for variant in described.get("variants", [])]
        fields = described.get("fields", [])
        self.fields = [_SHAPES[field["type"]] for field in fields]
        names = [field["name"] for field in fields if "name" in field]
        self.names: list[str] = names if len(names) == len(fields) else []
        self.leaves: list[str] = [self.scalar] if self.scalar else []
        self.leaves += ["u32"] * (2 if self.element else 1 if self.variants else 0)
        self.leaves += [leaf for part in self.fields + self.variants for leaf in part.leaves]

    @functools.cached_property
    def layout(self) -> struct.Struct:
        """In memory, each leaf is aligned to its size and the whole to the largest."""
        text, end, largest = "<", 0, 1
        for code in (_CODES[leaf] for leaf in self.leaves):
            size = struct.calcsize(code)
            text += f"{-end % size}x{code}"
            end, largest = end + -end % size + size, max(largest, size)
        return struct.Struct(f"{text}{-end % largest}x")


def _list_shape(parameters: abc.Iterable[abc.Mapping[str, Any]]) -> _Shape:
    return _Shape({"fields": [{"type": parameter["type"]} for parameter in parameters]})


_SHAPES: dict[str | int, _Shape] = {name: _Shape({"scalar": name}) for name in _CODES}
_SHAPES["()"] = _Shape({})
for _index, _type in enumerate(_INTERFACE.get("types", [])):
    _SHAPES[_index] = _Shape(_type)


class View(abc.Sequence[_T]):
    """An array in the module's memory whose elements are not numbers."""

    def __init__(self, caller: _Caller, element: _Shape, address: int, length: int) -> None:
        self._caller, self._element, self._address = caller, element, address
        self._indices = range(length)

    def __len__(self) -> int:
        return len(self._indices)

    @typing.overload
    def __getitem__(self, index: int) -> _T: ...
    @typing.overload
    def __getitem__(self, index: slice) -> list[_T]: ...
    def __getitem__(self, index: int | slice) -> _T | list[_T]:
        if isinstance(index, slice):
            return [self[at] for at in self._indices[index]]
        return typing.cast(_T, self._caller.load(self._element, self._locate(index), 1)[0])

    def __setitem__(self, index: int, value: _T) -> None:
        packed = self._element.layout.pack(*self._caller.lower(self._element, value))
        self._caller.window(self._locate(index), len(packed))[:] = packed

    def _locate(self, index: int) -> int:
        return self._address + self._indices[index] * self._element.layout.size


def _update(shape: _Shape, old: _Dynamic, fresh: _Dynamic) -> object:
    """Gives an `inout` struct its new value, and keeps the structs and arrays in it."""
    if shape.element and len(old) == len(fresh):
        _overwrite(old, fresh)
        return old
    for name, field in zip(shape.names, shape.fields, strict=False):
        old[name] = _update(field, old[name], fresh[name])
    return old if shape.names else fresh


def _overwrite(old: abc.MutableSequence[object], fresh: abc.Sequence[object]) -> None:
    if isinstance(old, list | bytearray):
        old[:] = fresh
        return
    for at, value in enumerate(fresh):
        old[at] = value


class _Caller:
    """Turns values into the leaves that Wasm passes and back. Arrays go through its memory."""

    def __init__(self, store: wasmtime.Store) -> None:
        self.store = store
        self.exports: dict[str, Any] = {}
        self.running = False
        self.sites: dict[str, Any] = {}
        self.entries = [
            (entry, _list_shape(entry["parameters"])) for entry in _INTERFACE["exports"]
        ]
        self.inout_arrays: list[tuple[_Shape, int, Any]] = []

    def window(self, address: int, size: int) -> memoryview:
        """Wasmtime never moves a 32-bit memory, so this is valid for as long as the store lives."""
        if size == 0:
            return memoryview(bytearray())
        array = self.exports["memory"].get_buffer_ptr(self.store, size, address % 2**32)
        array.store = self.store
        return memoryview(array).cast("B")

    def lower(self, shape: _Shape, value: _Dynamic) -> list[Any]:
        """An array's address is a function, which stores it once all arguments are read."""
        if shape.scalar:
            return [_lower_scalar(shape.scalar, value)]
        if shape.element:
            return [self.lower_array(shape.element, shape.inout, value), len(value)]
        if shape.variants:
            tags = [variant.name for variant in shape.variants]
            if not isinstance(value, abc.Mapping) or value.get("tag") not in tags:
                _reject(f"a dict with the tag {' or '.join(tags)}", value)
            leaves: list[Any] = [tags.index(value["tag"])]
            for variant in shape.variants:
                blank = [0.0 if leaf[0] == "f" else 0 for leaf in variant.leaves]
                is_it = variant.name == value["tag"]
                leaves += self.lower(variant, value.get("fields")) if is_it else blank
            return leaves
        if shape.names:
            if not isinstance(value, abc.Mapping) or any(name not in value for name in shape.names):
                _reject(f"a dict with {', '.join(shape.names)}", value)
            value = [value[name] for name in shape.names]
        parts = () if value is None else value
        if not isinstance(parts, abc.Sequence) or len(parts) != len(shape.fields):
            _reject(f"{len(shape.fields)} values", value)
        pairs = zip(shape.fields, parts, strict=True)
        return [leaf for field, part in pairs for leaf in self.lower(field, part)]

    def lower_array(self, element: _Shape, inout: bool, values: object) -> abc.Callable[[], int]:
        is_other = isinstance(values, str | abc.Mapping | abc.Set)
        if is_other or not isinstance(values, abc.Collection):
            _reject("a sequence", values)
        if inout and (not hasattr(values, "__setitem__") or getattr(values, "readonly", False)):
            _reject("a sequence that can be changed, for an inout array", values)
        if len(values) * element.layout.size >= 2**32:
            raise ValueError("the array does not fit in memory")
        whole = _bytes_of(element, values)
        rows = [self.lower(element, value) for value in values] if whole is None else []

        def place() -> int:
            packed = whole or b"".join(element.layout.pack(*_stored(row)) for row in rows)
            address: int = self.run(self.exports["alloc"], [len(packed)])[0] % 2**32
            self.window(address, len(packed))[:] = packed
            if inout:
                self.inout_arrays.append((element, address, values))
            return address

        return place

    def lift(self, shape: _Shape, leaves: abc.Iterator[Any]) -> _Dynamic:
        if shape.scalar:
            return _lift_scalar(shape.scalar, next(leaves))
        if shape.element:
            values = self.load(shape.element, next(leaves), next(leaves))
            return bytes(values) if shape.element.scalar == "u8" and not shape.inout else values
        if shape.variants:
            tag = next(leaves)
            parts = [[next(leaves) for _ in variant.leaves] for variant in shape.variants]
            variant = shape.variants[tag]
            fields = {"fields": self.lift(variant, iter(parts[tag]))} if variant.fields else {}
            return {"tag": variant.name, **fields}
        lifted = tuple(self.lift(field, leaves) for field in shape.fields)
        return dict(zip(shape.names, lifted, strict=True)) if shape.names else lifted or None

    def load(self, element: _Shape, address: int, length: int) -> abc.Sequence[Any]:
        """A copy."""
        packed = self.window(address, length * element.layout.size)
        if element.scalar == "u8":
            return bytearray(packed)
        rows = element.layout.iter_unpack(packed) if element.leaves else [()] * length
        return [self.lift(element, iter(row)) for row in rows]

    def view(self, element: _Shape, address: int, length: int) -> abc.Sequence[Any]:
        if element.scalar in ("", "bool"):
            return View(self, element, address, length)
        code: Any = _CODES[element.scalar]
        view: abc.Sequence[Any] = self.window(address, length * element.layout.size).cast(code)
        return view

    def require_idle(self, name: str) -> None:
        if self.running:
            raise RuntimeError(f"a host function must not call {name} on the same instance")

    def run(self, function: wasmtime.Func, leaves: list[Any]) -> list[Any]:
        self.running = True
        try:
            results = function(self.store, *leaves)
        except (wasmtime.Trap, wasmtime.WasmtimeError):
            code = self.exports["error"].value(self.store)
            if code == 0:
                raise
            error = self.explain(code)
            site = str(self.exports["debug.site"].value(self.store)) if self.sites else ""
            error.place = Place(*self.sites[site]) if site in self.sites else None
            raise error from None
        finally:
            self.running = False
        return results if isinstance(results, list) else [results]

    def explain(self, code: int) -> GuestError:
        if _ERROR_KINDS[code]:
            return GuestError(_ERROR_KINDS[code], code)
        error = _Shape(_INTERFACE["errors"][self.exports["error_id"].value(self.store)])
        names = (f"payload.{at}.{_wasm_type(leaf)}" for at, leaf in enumerate(error.leaves))
        leaves = (self.exports[name].value(self.store) for name in names)
        return GuestError(error.name, code, self.lift(error, leaves))

    def call(self, index: int, *values: object) -> object:
        entry, taken = self.entries[index]
        self.require_idle(entry["name"])
        self.inout_arrays = []
        leaves = self.lower(taken, values)
        if any(map(callable, leaves)):
            # Each call takes over the memory of the one before, so repeated calls do not grow it.
            self.exports["reset"](self.store)
        given = _SHAPES[entry["result"]]
        leaves = _stored(leaves)
        try:
            answer = self.lift(given, iter(self.run(self.exports[entry["name"]], leaves)))
        finally:
            for element, address, array in self.inout_arrays:
                _overwrite(array, self.load(element, address, len(array)))
        changed = [at for at, one in enumerate(entry["parameters"]) if "written_back" in one]
        if not changed:
            return answer
        parts = [answer] if given is taken.fields[changed[0]] else list(answer)
        for at in reversed(changed):
            _update(taken.fields[at], values[at], parts.pop())
        return parts[0] if parts else None

    def bind(self, imported: abc.Mapping[str, Any], function: object) -> abc.Callable[..., object]:
        if not callable(function):
            _reject(f"a host function named {imported['name']}", function)
        taken, given = _list_shape(imported["parameters"]), _SHAPES[imported["result"]]

        def call(*leaves: int) -> object:
            rest = iter(leaves)
            values = [
                self.view(shape.element, next(rest), next(rest))
                if shape.element and shape.inout
                else self.lift(shape, rest)
                for shape in taken.fields
            ]
            reply = function(*values)
            return _lower_scalar(given.scalar, reply) if given.scalar else None

        return call


def _stored(leaves: list[Any]) -> list[Any]:
    return [leaf() if callable(leaf) else leaf for leaf in leaves]


def _bytes_of(element: _Shape, values: _Dynamic) -> bytes | None:
    """Of a buffer that holds just such numbers."""
    try:
        view = memoryview(values)
    except TypeError:
        return None
    return view.tobytes() if view.ndim == 1 and view.format == _CODES.get(element.scalar) else None


_VISIBLE_STATE = [each for each in _INTERFACE.get("state", []) if "in_heap" not in each]
_PAGE = 65536


class _State(abc.Mapping[str, Any]):
    """Reads and writes the module's memory. An array is a view, and cannot be replaced."""

    def __init__(self, caller: _Caller, start: int) -> None:
        self._arrays: dict[str, abc.Sequence[Any]] = {}
        self._others: dict[str, View[Any]] = {}
        for variable in _VISIBLE_STATE:
            shape, address = _SHAPES[variable["type"]], start + variable["offset"]
            if shape.element:
                view = caller.view(shape.element, address, variable["length"])
                self._arrays[variable["name"]] = view
            else:
                self._others[variable["name"]] = View(caller, shape, address, 1)

    def __getitem__(self, name: str) -> object:
        return self._arrays[name] if name in self._arrays else self._others[name][0]

    def __setitem__(self, name: str, value: object) -> None:
        if name in self._arrays:
            raise TypeError(f"the array {name} cannot be replaced: assign its elements")
        self._others[name][0] = value

    def __iter__(self) -> abc.Iterator[str]:
        return (variable["name"] for variable in _VISIBLE_STATE)

    def __len__(self) -> int:
        return len(self._arrays) + len(self._others)


class _Instance:
    def __init__(self, caller: _Caller) -> None:
        self._caller = caller
        self.store = caller.store
        self.exports = caller.exports
        start, size = (
            self.exports[name].value(self.store) if name in self.exports else 0
            for name in ("state.address", "state.bytes")
        )
        self.__extent = (start, size)
        self.__is_whole = len(_VISIBLE_STATE) < len(_INTERFACE.get("state", []))
        self.__layout: bytes = _INTERFACE.get("state_layout", "").encode()
        self.state: Any = _State(caller, start)

    def __block(self) -> memoryview:
        """State that points into the heap is saved with all of memory."""
        if self.__is_whole:
            return self._caller.window(0, self.exports["memory"].data_len(self.store))
        return self._caller.window(*self.__extent)

    def save_state(self) -> bytes:
        """Bytes that `restore_state` takes, on any instance whose state has the same layout."""
        return self.__layout + self.__block()

    def restore_state(self, saved: bytes) -> None:
        self._caller.require_idle("restore_state")
        layout, block = saved[: len(self.__layout)], memoryview(saved)[len(self.__layout) :]
        missing = len(block) - len(self.__block())
        is_memory = len(block) > self.__extent[0] and missing % _PAGE == 0
        if layout != self.__layout or not (is_memory if self.__is_whole else missing == 0):
            raise TypeError("these bytes were not saved from a module with the same state")
        if missing > 0:
            self.exports["memory"].grow(self.store, missing // _PAGE)
        self.__block()[: len(block)] = block


def _read_sites(module: bytes) -> dict[str, Any]:
    """The package does not give a module's custom sections."""
    name, at = b"\x10stagecraft.sites", 8
    while at < len(module):
        is_custom, size, shift = module[at] == 0, 0, 0
        while shift == 0 or module[at] >= 0x80:
            at += 1
            size, shift = size | (module[at] & 0x7F) << shift, shift + 7
        start, at = at + 1, at + 1 + size
        if is_custom and module[start : start + len(name)] == name:
            return dict(json.loads(module[start + len(name) : at]))
    return {}


def instantiate(source: bytes | str | os.PathLike[str], host: Host | None = None) -> Instance:
    """`source` is the module's bytes, or the path of its file."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            source = file.read()
    config = wasmtime.Config()
    config.wasm_exceptions = True
    engine = wasmtime.Engine(config)
    module = wasmtime.Module(engine, source)
    caller = _Caller(wasmtime.Store(engine))
    declared = {imported["name"]: imported for imported in _INTERFACE.get("imports", [])}
    functions: abc.Mapping[str, object] = host or {}
    imports = [
        wasmtime.Func(
            caller.store,
            typing.cast(wasmtime.FuncType, needed.type),
            caller.bind(declared[needed.name], functions.get(str(needed.name))),
        )
        for needed in module.imports
    ]
    caller.exports = dict(wasmtime.Instance(caller.store, module, imports).exports(caller.store))
    caller.sites = _read_sites(source) if "debug.site" in caller.exports else {}
    return Instance(caller)


# What follows depends on the module.
class Host(typing.TypedDict):
    pass


class Instance(_Instance):
    pass
