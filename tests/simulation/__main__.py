"""python -m tests.simulation [--histories N] [--from SEED], or --replay SEED to see one."""

import argparse
import sys

from tests.simulation.long_run import long_run
from tests.simulation.planted.bugs import store_seeds
from tests.simulation.replay import replay


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=250_000)
    parser.add_argument("--from", dest="first", type=int, default=0, metavar="SEED")
    parser.add_argument("--replay", type=int, metavar="SEED")
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    parser.add_argument("--store-seeds", action="store_true", help="one for each planted bug")
    options = parser.parse_args()
    if options.store_seeds:
        return store_seeds()
    if options.replay is not None:
        return replay(options.replay)
    if options.histories < 1 or (options.processes is not None and options.processes < 1):
        parser.error("--histories and --processes must be 1 or more")
    return long_run(range(options.first, options.first + options.histories), options.processes)


if __name__ == "__main__":
    sys.exit(main())
