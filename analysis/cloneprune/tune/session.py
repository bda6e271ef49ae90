"""The shared file that schedules the versions of a tuning build and collects its samples.

plugin/runtime/tuning.c defines and documents the same layout.
"""

import struct
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path

from cloneprune.tune.build import MAX_CANDIDATES
from cloneprune.tune.candidates import TunedFunction, TunedVersion, TuningBuild

_SIGNATURE = b"CLPTUNE2"
_HEADER = struct.Struct("<8s9Q")
_SCHEDULES_OFFSET = _HEADER.size + 4096 * struct.calcsize("<4iq")
_VERSION_COUNT, _REGISTER_COUNT = MAX_CANDIDATES + 1, 6
# A call count for each version, then the value and the lead of each register's majority vote.
_COUNTER_COUNT = _VERSION_COUNT + 2 * _REGISTER_COUNT
_SCHEDULE = struct.Struct(f"<2Q2B6x{_VERSION_COUNT}s{_COUNTER_COUNT}Q")
# A value that a register has in 80% of the calls leads its vote by at least this fraction.
_MIN_LEAD_FRACTION = 0.6
_RECORD, _RECORD_CAPACITY = struct.Struct("<i2h3Q"), 1 << 21
_SAMPLE, _RUNNABLE, _UNRUNNABLE = 1, 2, 3
# A block of calls has at most (calls so far >> shift) calls, so 1/128 if versions rotate. Without
# rotation, the end of a block only detects new threads.
_ROTATION_SHIFT, _SAMPLING_SHIFT, _IDLE_SHIFT = 7, 5, 1


@dataclass(frozen=True)
class RunSchedule:
    """The versions that run round-robin in each function. Other functions run their originals."""

    rotations: dict[TunedFunction, list[TunedVersion]] = field(default_factory=dict)
    seed: int = 0
    offset: int = 0
    is_sampled: bool = True

    def list_candidates(self) -> list[TunedVersion]:
        versions = [version for rotation in self.rotations.values() for version in rotation]
        return [version for version in dict.fromkeys(versions) if version.estimate]

    def restrict_to(self, enabled: Collection[TunedVersion]) -> RunSchedule:
        """Replaces other versions by the original, so each `enabled` version gets the same calls."""
        enabled, rotations = set(enabled), {}
        for function, versions in self.rotations.items():
            rotations[function] = [v if v in enabled else function.original for v in versions]
        return replace(self, rotations=rotations)


@dataclass
class VersionUsage:
    calls: int = 0
    seconds: float = 0
    # The sampling variance of `seconds`: the sum of the squared sample durations.
    variance: float = 0

    def add_usage(self, other: VersionUsage) -> None:
        self.calls += other.calls
        self.seconds += other.seconds
        self.variance += other.variance


class RunProfile:
    def __init__(self, interruption_count: int, has_foreign_handler: bool) -> None:
        # The number of system calls that a sampling signal interrupted.
        self.interruption_count = interruption_count
        self.has_foreign_handler = has_foreign_handler
        self.usage: defaultdict[TunedVersion, VersionUsage] = defaultdict(VersionUsage)
        self.sample_count, self.sampled_seconds = 0, 0.0
        # The usual low 32 bits of each function's integer argument registers, by register index.
        self.usual_arguments: dict[TunedFunction, dict[int, int]] = {}
        # The keys of called functions that no report lists.
        self.unknown_keys: set[int] = set()

    def count_calls(self, function: TunedFunction) -> int:
        return sum(self.usage[v].calls for v in function.linked_versions if v in self.usage)


class Session:
    def __init__(self, path: str, build: TuningBuild) -> None:
        self.path, self._build = path, build
        # The functions that the current binaries have, in order of key.
        self._functions: dict[int, TunedFunction] = {}

    def write_schedule(self, schedule: RunSchedule, sampling_interval: float) -> None:
        """If `sampling_interval` is 0, samples are taken only on the kernel's tick."""
        linked = {f.key: f for f in self._build.functions.values() if f.linked_versions}
        self._functions = dict(sorted(linked.items()))
        fields = schedule.is_sampled, round(sampling_interval * 1e9), schedule.seed, schedule.offset
        sizes = len(self._functions), _RECORD_CAPACITY
        # A process from the last run may still map the old file, and would crash on truncation.
        Path(self.path).unlink(missing_ok=True)
        with open(self.path, "wb") as file:
            file.write(_HEADER.pack(_SIGNATURE, *fields, *sizes, 0, 0, 0))
            file.seek(_SCHEDULES_OFFSET)
            file.writelines(_pack_schedule(schedule, tuned) for tuned in self._functions.values())
            file.truncate(file.tell() + _RECORD_CAPACITY * _RECORD.size)

    def read_profile(self) -> RunProfile:
        with open(self.path, "rb") as file:
            *_, record_count, interruptions, handlers = _HEADER.unpack(file.read(_HEADER.size))
            file.seek(_SCHEDULES_OFFSET)
            schedules = file.read(len(self._functions) * _SCHEDULE.size)
            records = file.read(min(record_count, _RECORD_CAPACITY) * _RECORD.size)
        profile = RunProfile(interruptions, bool(handlers))
        for key, block_count, _, _, _, *counters in _SCHEDULE.iter_unpack(schedules):
            if block_count:
                function = self._functions[key]
                for index, version in enumerate(function.linked_versions):
                    profile.usage[version].calls = counters[index]
                profile.usual_arguments[function] = _find_usual_arguments(counters)
        self._read_records(records, profile)
        return profile

    def _read_records(self, records: bytes, profile: RunProfile) -> None:
        address_maps: defaultdict[int, _AddressMap] = defaultdict(_AddressMap)
        for pid, kind, index, address, *payload in _RECORD.iter_unpack(records):
            if kind == _SAMPLE:
                seconds, return_address = payload[0] / 1e9, payload[1]
                profile.sample_count += 1
                profile.sampled_seconds += seconds
                if version := address_maps[pid].attribute_sample(address, return_address):
                    usage = profile.usage[version]
                    usage.seconds += seconds
                    usage.variance += seconds * seconds
            elif kind in (_RUNNABLE, _UNRUNNABLE):
                code_bytes, key = payload
                if key not in self._functions:
                    profile.unknown_keys.add(key)
                    continue
                version = self._functions[key].linked_versions[index]
                version.is_runnable |= kind == _RUNNABLE
                version.code_bytes = code_bytes
                address_maps[pid].add_version(address, version)


def _pack_schedule(schedule: RunSchedule, function: TunedFunction) -> bytes:
    versions = schedule.rotations.get(function, [function.original])
    order = bytes(map(function.linked_versions.index, versions))
    shift = _SAMPLING_SHIFT if schedule.is_sampled else _IDLE_SHIFT
    shift = _ROTATION_SHIFT if len(order) > 1 else shift
    return _SCHEDULE.pack(function.key, 0, len(order), shift, order, *[0] * _COUNTER_COUNT)


def _find_usual_arguments(counters: list[int]) -> dict[int, int]:
    min_lead = _MIN_LEAD_FRACTION * sum(counters[:_VERSION_COUNT])
    votes = batched(counters[_VERSION_COUNT:], 2, strict=True)
    return {index: value for index, (value, lead) in enumerate(votes) if lead >= min_lead}


class _AddressMap:
    """Maps the code addresses of one process to the versions that it has registered."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._versions: dict[int, TunedVersion] = {}

    def add_version(self, start: int, version: TunedVersion) -> None:
        if start not in self._versions:
            insort(self._starts, start)
        self._versions[start] = version

    def attribute_sample(self, address: int, return_address: int) -> TunedVersion | None:
        """A sample in a library function such as `floor` counts for a caller with `drops_calls`."""
        if version := self._find_version(address):
            return version
        caller = self._find_version(return_address)
        return caller if caller and caller.function.drops_calls else None

    def _find_version(self, address: int) -> TunedVersion | None:
        if not (index := bisect_right(self._starts, address)):
            return None
        version = self._versions[start := self._starts[index - 1]]
        return version if address < start + version.code_bytes else None
