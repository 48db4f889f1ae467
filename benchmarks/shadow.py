"""How `payonce shadow` scales, against a bare `csv.reader` pass over the same file.

    python -m benchmarks.shadow [--rows N]

Each run is a process of its own, start-up included, and is measured in CPU time.
"""

import argparse
import csv
import os
import string
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

MAX_RATIO, MAX_MEGABYTES, MAX_GROWTH = 50, 500, 12

HEADER = (
    "id,Type,Source,Amount,Fee,Destination Platform Fee,Destination Platform Fee Currency,Net,"
    "Currency,Created (UTC),Available On (UTC),Description,Customer Facing Amount,"
    "Customer Facing Currency,Transfer,Transfer Date (UTC),Transfer Group\n"
)
END, DAYS = 1_796_083_200, 90
# The share of rows that are refunds. An account has a few in a hundred; all is the worst case.
MIXES = {"1 in 10": 0.1, "all": 1.0}
OUTPUTS = {
    "summary": [],
    "--json": ["--json"],
    **{name: [name, os.devnull] for name in ("--csv", "--html")},
}


def write_history(path: Path, rows: int, refund_share: float) -> None:
    """A balance history, newest first, with ids as long as Stripe's and 2% of refunds repeated."""
    random, owed = Random(rows), deque[tuple[str, int]]()

    def new_id(prefix: str) -> str:
        return prefix + "".join(random.choices(string.ascii_letters + string.digits, k=24))

    with path.open("w", encoding="utf-8") as file:
        file.write(HEADER)
        for row in range(rows):
            at = time.strftime("%Y-%m-%d %H:%M", time.gmtime(END - row * DAYS * 86_400 // rows))
            cents = int(random.lognormvariate(8.3, 1)) + 50
            if random.random() < refund_share:
                kind, text = "refund", "REFUND FOR CHARGE (Order)"
                charge, cents = (
                    owed[-1] if owed and random.random() < 0.02 else (new_id("ch_"), cents)
                )
                owed.append((charge, cents))
                cents = -cents
            else:
                kind, text = "charge", "Order"
                charge, cents = owed.popleft() if len(owed) > 100 else (new_id("ch_"), cents)
            amount = f"{cents / 100:.2f}"
            file.write(
                f"{new_id('txn_')},{kind},{charge},{amount},0.00,,,{amount},usd,{at},{at},"
                f"{text},{amount},usd,,,\n"
            )


def bare_pass(path: Path) -> float:
    start = time.process_time()
    with path.open(encoding="utf-8", newline="") as file:
        for _ in csv.reader(file):
            pass
    return time.process_time() - start


def run(*arguments: str) -> tuple[float, float]:
    """CPU seconds, and peak memory in MB."""
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def generate(path: Path, rows: int, refund_share: float) -> None:
    """In a child: a process's peak memory begins at that of its parent."""
    call = f"write_history(Path({str(path)!r}), {rows}, {refund_share})"
    run("-c", f"from benchmarks.shadow import *; {call}")


def shadow(path: Path, options: list[str]) -> tuple[float, float]:
    return run("-c", "from chalicelib.cli.main import run; run()", "shadow", str(path), *options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, met = parser.parse_args().rows, True
    print(f"{rows:,} rows\n")
    print("| Refunds | Output | `csv.reader` | `shadow` | Ratio | Memory | Against a tenth |")
    print("|---|---|---|---|---|---|---|")
    with TemporaryDirectory() as directory:
        large, small = Path(directory, "large.csv"), Path(directory, "small.csv")
        for mix, share in MIXES.items():
            generate(large, rows, share)
            generate(small, rows // 10, share)
            for output, options in OUTPUTS.items():
                bare = min(bare_pass(large) for _ in range(2))
                seconds, megabytes = shadow(large, options)
                ratio, growth = seconds / bare, seconds / shadow(small, options)[0]
                met &= ratio <= MAX_RATIO and megabytes < MAX_MEGABYTES and growth <= MAX_GROWTH
                print(
                    f"| {mix} | {output} | {bare:.2f} s | {seconds:.1f} s | {ratio:.1f} "
                    f"| {megabytes:.0f} MB | {growth:.1f} |",
                    flush=True,
                )
    targets = f"a ratio of {MAX_RATIO}, {MAX_MEGABYTES} MB, {MAX_GROWTH} times a tenth"
    print(f"\n{'Within' if met else 'NOT within'} the targets: {targets}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
