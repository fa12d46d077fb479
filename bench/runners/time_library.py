"""Usage: time_library.py INTERPRETER GUEST... Prints the seconds from each guest to its module."""

import json
import sys
import time
from pathlib import Path

from stagecraft import Interpreter

interpreter = Interpreter(sys.argv[1])


def seconds_for(guest: bytes) -> float:
    start = time.perf_counter()
    interpreter.compile("wasm", program=guest)
    return time.perf_counter() - start


guests = [Path(path).read_bytes() for path in sys.argv[2:]]
print(json.dumps([[seconds_for(guest) for _ in range(501)] for guest in guests]))
