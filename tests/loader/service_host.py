"""Drives service.stage through its loader, both of which are in the current folder."""

import array
import gc
import importlib
import unittest
from collections.abc import Callable, MutableSequence
from typing import Any

loader = importlib.import_module("service")
check = unittest.TestCase()
shown: list[object] = []
during: list[Callable[[], object]] = []


def show(*values: object) -> None:
    shown[:] = values
    for action in during:
        action()


def fill(numbers: MutableSequence[int], points: MutableSequence[dict[str, float]]) -> int:
    numbers[0] += 100
    points[1] = {"x": 5, "y": points[0]["y"]}
    return len(points)


host = {"show": show, "fill": fill}
service = loader.instantiate("service.wasm", host)
state = service.state

# A struct is changed in place. An error keeps the writes to its arrays, and all those to state.
stack, at = [0, 0, 0], {"x": 0, "y": 2.0}
machine: dict[str, Any] = {"stack": stack, "sp": 0, "at": at}
assert service.push(machine, 4) == 1
busy = state["totals.mode"] = {"tag": "Busy", "fields": (2**64 - 1,)}
with check.assertRaises(loader.GuestError) as raised:
    service.push(machine, -5)
assert (raised.exception.kind, raised.exception.payload) == ("Stuck", {"at": at, "mode": busy})
assert (machine["sp"], stack, at["x"], state["totals.calls"]) == (1, [4, -5, 0], 1, 2)
other = {"x": 9, "y": 9.0}
assert service.swap(at, other) is None
assert (at, other) == ({"x": 9, "y": 9}, {"x": 1, "y": 2})

# The host's arrays, and views of the state.
counts = state["counts"]
counts[0] = 1
assert service.talk() == 103
assert shown == [b"hello", [{"x": -1, "y": 0.5}] * 2]
assert list(state["points"]) == [{"x": -1, "y": 0.5}, {"x": 5, "y": 0.5}]
check.assertRaises(IndexError, state["points"].__getitem__, 2)
check.assertRaises(TypeError, state.__setitem__, "counts", [])

# Any sequence will do, and nothing is cut to fit. A view outlives growth.
assert service.sum(2, array.array("I", [1] * 50_000), 2**63) == 2**63 + 100_000
assert service.sum(1, range(4), 0) == service.sum(1, b"\x06", 0) == 6
for wrong in [(-1, [], 0), (1, [2**32], 0), (1, "text", 0), (1.5, [], 0)]:
    check.assertRaises(TypeError, service.sum, *wrong)
check.assertRaisesRegex(loader.GuestError, "Overflow", service.sum, 2**31, [2], 0)
assert list(counts) == [101, 8, 9]

# A saved state goes to another instance, but not while that runs.
saved = service.save_state()
twin = loader.instantiate("service.wasm", host)
twin.restore_state(saved)
assert (twin.talk(), service.talk(), twin.state["totals.calls"]) == (203, 203, 2)
check.assertRaisesRegex(TypeError, "same state", twin.restore_state, saved[1:])
during.append(lambda: twin.restore_state(saved))
check.assertRaisesRegex(RuntimeError, "must not call restore_state", twin.talk)
check.assertRaisesRegex(TypeError, "named show", loader.instantiate, "service.wasm")

assert (service.state_(True), service.then(1), service.pass_(255)) == (False, -1, 255)
del service, state, raised
gc.collect()
assert list(counts) == [201, 8, 9]

print("passed")
