"""Feeds corrupted records to the backend: `python -m soak.fuzz.records ASSEMBLER COUNT RECORD...`.

This runs as a separate process so that a hang or an unbounded allocation can be terminated. It
prints the counts of accepted and rejected records, and saves one record per crash location.
"""

import io
import json
import resource
import sys
import traceback
from collections import Counter
from pathlib import Path

from cloneprune.backend import serve_record
from cloneprune.errors import ClonepruneError
from cloneprune.formats.channel import Channel
from cloneprune.formats.syntax import decode_text, encode_text
from soak.fuzz.damage import corrupt_text

_MEMORY_BYTES = 2 << 30


def main(assembler: str, count: str, *paths: str) -> int:
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    records = [decode_text(Path(path).read_bytes()) for path in paths]
    result_counts: Counter[str] = Counter()
    crash_sites = set()
    for seed in range(int(count)):
        record = corrupt_text(records[seed % len(records)], seed)
        # After a hang, this file holds the record that caused it.
        latest = Path("latest.damaged")
        latest.write_bytes(encode_text(record))
        try:
            serve_record(Channel(io.BytesIO(encode_text(record)), io.BytesIO()), assembler)
            result_counts["records answered"] += 1
        except ClonepruneError:
            result_counts["records refused"] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            site = f"{Path(frame.filename).name}:{frame.lineno}"
            if site not in crash_sites:
                crash_sites.add(site)
                print(f"{latest.rename(f'{seed}.damaged')}: {site}: {error!r}", file=sys.stderr)
    print(json.dumps(result_counts))
    return len(crash_sites) > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
