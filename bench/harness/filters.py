"""Packet filters over a batch, against libpcap, clang on a direct translation, and weval."""

import random
import struct
from pathlib import Path

from .builds import PEERS, Build, build_with_clang, build_with_weval, module_of
from .engines import Contestant, array, i64, race
from .report import OURS, Findings, Quotient, Results
from .setup import BENCH, ROOT, BenchError, Samples, Setup, UnavailableError, find_program, run

INTERPRETER = ROOT / "examples/bpf.stage"
GUESTS = sorted((BENCH / "guests/filters").glob("*.bpf"))
PACKETS = 512
ROUNDS = 200


def random_frame(rng: random.Random) -> bytes:
    """Ethernet, with IPv4, IPv6 or ARP inside; the first two carry TCP, UDP or ICMP."""
    protocol = rng.choice([6, 6, 6, 17, 17, 1])
    ports = [rng.choice([22, 53, 80, 443]), rng.randrange(1024, 65536)]
    rng.shuffle(ports)
    flags = rng.choice([0x02, 0x10, 0x10, 0x18])
    segment = struct.pack(">HH8xBB6x", *ports, 0x50, flags) + rng.randbytes(
        rng.choice([0, 40, 200])
    )
    ether_type = rng.choice([0x0800] * 7 + [0x86DD] * 2 + [0x0806])
    hosts = b"".join(bytes([rng.choice([10, 192]), 168]) + rng.randbytes(2) for _ in range(2))
    payloads = {
        0x0800: struct.pack(">BxH4xBB2x", 0x45, 20 + len(segment), 64, protocol) + hosts + segment,
        0x86DD: struct.pack(">IHBB", 6 << 28, len(segment), protocol, 64) + hosts * 4 + segment,
        0x0806: rng.randbytes(28),
    }
    return rng.randbytes(12) + struct.pack(">H", ether_type) + payloads[ether_type]


def make_batch() -> bytes:
    """Each packet follows its length, a little-endian u32."""
    rng = random.Random(1)
    frames = [random_frame(rng) for _ in range(PACKETS)]
    return b"".join(struct.pack("<I", len(frame)) + frame for frame in frames)


def instructions_of(filter_file: Path) -> list[list[int]]:
    return [list(map(int, line.split())) for line in filter_file.read_text().splitlines()[1:]]


def translation(filter_file: Path) -> str:
    """With constant fields, clang reduces each `step` to the one operation that it stands for."""
    lines = [
        f"L{pc}: STEP({code}, {k}u, goto L{pc + 1 + yes}, goto L{pc + 1 + no});"
        for pc, (code, yes, no, k) in enumerate(instructions_of(filter_file))
    ]
    body = " ".join([*lines, f"L{len(lines)}: return 0;"])
    return f"#define TRANSLATION {body}\n" + (PEERS / "bpf_translated.c").read_text()


def weval_source(filter_file: Path) -> str:
    program = ",".join(f"{number}u" for row in instructions_of(filter_file) for number in row)
    return f"#define PROGRAM {program}\n" + (PEERS / "bpf_weval.c").read_text()


def build_peers(setup: Setup, found: Findings, file: Path) -> dict[str, Build]:
    name = file.stem
    peers = {
        "clang": found.optional(name, lambda: build_with_clang(setup, name, translation(file))),
        "weval": found.optional(name, lambda: build_with_weval(setup, name, weval_source(file))),
    }
    return {peer: build for peer, build in peers.items() if build}


def build_libpcap(setup: Setup, found: Findings) -> Path | None:
    program = setup.output("libpcap_batch")
    try:
        run([find_program("cc"), "-O2", PEERS / "libpcap_batch.c", "-lpcap", "-o", program])
    except (UnavailableError, BenchError):
        found.skipped.append("- Skipped libpcap: it needs a C compiler and libpcap-dev.")
        return None
    return program


def time_libpcap(setup: Setup, program: Path, file: Path, batch: Path, expected: str) -> Samples:
    samples = "20" if setup.quick else "500"
    verdicts, *seconds = run([program, batch, str(ROUNDS), samples], file.read_text()).split()
    if verdicts != expected:
        raise BenchError(f"libpcap and our module disagree on {file}")
    return Samples([float(value) for value in seconds])


def measure(setup: Setup) -> Findings:
    found = Findings()
    batch = setup.output("packets.bin")
    batch.write_bytes(make_batch())
    arguments = [array(batch.read_bytes()), i64(ROUNDS)]
    libpcap = build_libpcap(setup, found)
    results: Results = {engine: {} for engine in setup.engines}
    for file in GUESTS:
        static = ["--static", f"program=@{file}"]
        looping = BENCH / "programs/packet_batch.stage"
        modules = {OURS: module_of(setup, f"{file.stem}.batch", looping, *static)}
        modules |= {name: peer.module for name, peer in build_peers(setup, found, file).items()}
        contestants = [Contestant(name, module, arguments) for name, module in modules.items()]
        for engine in setup.engines:
            finished = race(setup, engine, contestants)
            seconds = finished.seconds
            if libpcap:
                seconds["libpcap"] = time_libpcap(setup, libpcap, file, batch, finished.result)
            found.chart(file.stem, seconds)
            results[engine][file.stem] = {n: s.per(PACKETS * ROUNDS) for n, s in seconds.items()}
    quotients = [Quotient("libpcap", OURS), Quotient(OURS, "clang"), Quotient("weval", OURS)]
    found.run_table(["Filter", "Per packet"], quotients, results)
    return found
