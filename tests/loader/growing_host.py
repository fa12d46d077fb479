"""Drives growing.stage through its loader, both of which are in the current folder."""

import importlib
from collections.abc import MutableSequence

growing = importlib.import_module("growing")


def scale(values: MutableSequence[float], by: float) -> float:
    values[0] *= by
    return 0.25


first = growing.instantiate("growing.wasm", {"scale": scale})
second = growing.instantiate("growing.wasm", {"scale": scale})
small = second.save_state()
assert first.add([3, 4], 50_000) == 0.25
assert dict(first.state) == {"mean": 0.25}
second.restore_state(first.save_state())
count, rows = second.last_two()
assert (count, [list(row) for row in rows]) == (50_000, [[3, 4], [1.5, 4]])
first.restore_state(small)
first.add([8], 2)
assert [list(row) for row in first.last_two()[1]] == [[8], [4]]
print("passed")
