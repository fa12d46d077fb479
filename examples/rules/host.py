"""Calls the rule engine from Python, and goes on from the state that host.mjs saved.

The current folder must hold rules.wasm and rules.py: see docs/services.md.
"""

import runpy
from pathlib import Path

# With rules.py beside it, a program would `import rules`, and have all the types.
rules = runpy.run_path("rules.py")
engine = rules["instantiate"]("rules.wasm")
engine.restore_state(Path("counters.bin").read_bytes())

now = 1_000_000
print("usage", *engine.usage(42, now))
print("would be", engine.preview(42, 4000, now)["tag"])
print("a minute later", engine.decide(42, 4000, now + 60)["tag"])
print("requests", engine.state["requests"])
