"""Measures one row, and prints each result as a line of JSON: python -m benchmarks.worker ROW OPTIONS"""

import importlib
import sys

import msgspec

from benchmarks.results import Options
from floodward.errors import FloodwardError


def main(row: str, options: str) -> None:
    module = importlib.import_module(f"benchmarks.rows.{row.replace('-', '_')}")
    try:
        for result in module.measure(msgspec.json.decode(options, type=Options)):
            print(msgspec.json.encode(result).decode(), flush=True)
    except FloodwardError as error:
        sys.exit(f"bench: {row}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
