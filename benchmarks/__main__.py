"""python -m benchmarks [NAME…]: each figure beside its target. It exits 1 if one is missed."""

import importlib
import os
import platform
import sys

NAMES = [
    "returns",
    "handler",
    "writes",
    "in_process",
    "growth",
    "busy_customer",
    "cold_start",
    "load",
    "backlog",
    "pages",
    "migration",
]


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark named {unknown.pop()}. There are: {', '.join(NAMES)}.")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    missed = False
    for name in names or NAMES:
        for figure in importlib.import_module(f"benchmarks.{name}").measure():
            print(figure, flush=True)
            missed |= figure.missed
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
