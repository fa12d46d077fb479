"""Stagecraft's C API through `ctypes`. STAGECRAFT_LIBRARY may name the library's file."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_size_t, c_void_p

_library = ctypes.CDLL(os.environ.get("STAGECRAFT_LIBRARY", "libstagecraft.so.0"))
_OUT = POINTER(c_void_p)
for _name, _result, _parameters in [
    ("free", None, [c_void_p]),
    ("error_part", c_char_p, [c_void_p, c_char_p]),
    ("bytes_data", c_void_p, [c_void_p]),
    ("bytes_size", c_size_t, [c_void_p]),
    ("settings_new", c_void_p, [_OUT]),
    ("settings_set", c_void_p, [c_void_p, c_char_p, c_char_p]),
    ("settings_static", c_void_p, [c_void_p, c_char_p, c_char_p, c_size_t]),
    ("load", c_void_p, [c_char_p, c_char_p, c_size_t, c_void_p, _OUT]),
    ("specialize", c_void_p, [c_void_p, c_void_p, _OUT]),
    ("emit", c_void_p, [c_void_p, c_char_p, c_void_p, _OUT]),
    ("audit", c_void_p, [c_char_p, c_size_t, c_void_p, _OUT]),
]:
    _function = getattr(_library, f"stagecraft_{_name}")
    _function.restype, _function.argtypes = _result, _parameters


class RefusedError(Exception):
    """Its arguments are the stable code and the message."""


def _call(name: str, *arguments: object) -> None:
    if error := getattr(_library, f"stagecraft_{name}")(*arguments):
        parts = [_library.stagecraft_error_part(error, part) for part in (b"code", b"message")]
        _library.stagecraft_free(error)
        raise RefusedError(*(part.decode(errors="replace") for part in parts))


@contextlib.contextmanager
def _made(name: str, *arguments: object) -> Iterator[c_void_p]:
    made = c_void_p()
    _call(name, *arguments, ctypes.byref(made))
    try:
        yield made
    finally:
        _library.stagecraft_free(made)


class Interpreter:
    """Loaded once. Any number of threads may compile with it."""

    def __init__(self, path: str, options: dict[str, str] | None = None) -> None:
        self._options = options or {}
        self._source = c_void_p()
        with self._settings({}) as settings:
            _call("load", os.fsencode(path), None, 0, settings, ctypes.byref(self._source))
        weakref.finalize(self, _library.stagecraft_free, self._source)

    @contextlib.contextmanager
    def _settings(self, statics: dict[str, bytes]) -> Iterator[c_void_p]:
        with _made("settings_new") as settings:
            for option, value in self._options.items():
                _call("settings_set", settings, option.encode(), value.encode())
            for name, data in statics.items():
                _call("settings_static", settings, name.encode(), data, len(data))
            yield settings

    def compile(self, form: str, /, **statics: bytes) -> bytes:
        """`form` is "wasm", "bundle", "c" or another that `stagecraft_emit` takes."""
        with (
            self._settings(statics) as settings,
            _made("specialize", self._source, settings) as residual,
            _made("emit", residual, form.encode(), settings) as output,
        ):
            size = _library.stagecraft_bytes_size(output)
            return ctypes.string_at(_library.stagecraft_bytes_data(output), size)


def audit(bundle: bytes) -> None:
    _call("audit", bundle, len(bundle), None, None)
