"""Builds the job for the runner, in the layouts of plugin/runtime/runner/job.h."""

from struct import pack

from cloneprune.execution import addresses
from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.assembly import ENTRY_LABEL, LABEL_PREFIXES, RETURN_LABEL, AssemblySource
from cloneprune.execution.callees import Scalar, StubTable
from cloneprune.execution.input_model import InputModel, get_storage_type
from cloneprune.execution.linker import Image, run_assembler
from cloneprune.execution.shapes import CHAIN, RESULT, ShapeAnalysis, get_size
from cloneprune.execution.subject import Subject
from cloneprune.execution.value_pools import ValueTable
from cloneprune.interpreter.values import is_float

# The time for a search, in the runner's estimated nanoseconds, and the number of comparisons.
_NATIVE_EFFORT, _EMULATED_EFFORT = (12_000_000, 300), (5_000_000, 90)
# For the red zone, and for the part of a frame that is reset before each run.
_FRAME_MARGIN_BYTES, _MAX_FRAME_BYTES = 512, 1 << 17


class Job:
    def __init__(self, subject: Subject, assembler: str) -> None:
        self.subject, architecture = subject, subject.architecture
        original, snapshot = subject.original, subject.clone_snapshots[0]
        # The clone's GIMPLE also shows the values that it is specialized for.
        self.function, self.rules = snapshot.parse_function(), snapshot.parse_rules()
        # Copying a function renumbers its `restrict` pointers as if they had been inlined.
        original_rules = subject.original_snapshots[0].parse_rules()
        self.rules.assumes_independence = original_rules.assumes_independence
        self.source = source = AssemblySource(architecture, original, subject.clone)
        names = [info.name or f"argument {i + 1}" for i, info in enumerate(original.parameters)]
        if len(names) != len(self.function.parameters):
            raise CannotRun("its parameters differ from its original's")
        self.shapes = shapes = ShapeAnalysis(self.function, snapshot.parse_variables(), names)
        symbols = original.symbols | subject.clone.symbols
        self.stubs = stubs = StubTable(subject, shapes, symbols, source.call_sites)
        self.image = Image(architecture, symbols, stubs.index_by_symbol, len(stubs.stubs))
        self.image.load_object(run_assembler(assembler, subject.preamble + source.text))
        self.model = InputModel(
            self.function, shapes, snapshot.parse_ranges(), self.image, stubs.index_by_callee
        )
        self._parameter_rows = self._list_parameter_rows()
        self._callee_rows = self._list_callee_rows()
        self.model.describe_objects()
        for parameter, info in zip(self.function.parameters, original.parameters, strict=True):
            if info.alias_key and not self.rules.assumes_independence:
                self.model.allow_overlap(shapes.inputs[parameter], info.alias_key)
        self.results = self._list_results()

    def _resolve_location(self, name: str) -> int:
        if name.isdigit() and int(name) < _MAX_FRAME_BYTES // 2:
            return addresses.STACK_ARGUMENTS + int(name)
        if name not in self.subject.architecture.locations:
            raise CannotRun("it has a parameter that the runner cannot pass")
        return self.subject.architecture.locations[name]

    def _list_parameter_rows(self) -> list[int]:
        original, architecture, rows = self.subject.original, self.subject.architecture, []
        for parameter, info in zip(self.function.parameters, original.parameters, strict=True):
            slot = self.model.add_slot(value := self.shapes.inputs[parameter])
            is_copy = value.type is not self.function.get_type(parameter) and not info.is_indirect
            for name, offset, size in info.locations:
                if (not is_copy and size > 8) or size + offset > _MAX_FRAME_BYTES // 2:
                    raise CannotRun("it has a parameter that the runner cannot pass")
                rows += [slot, is_copy, offset, size, self._resolve_location(name)]
        hidden = {}
        if any(CHAIN in statement.operands for statement in self.function.statements):
            hidden[CHAIN] = architecture.static_chain
        if original.has_indirect_result:
            hidden[RESULT] = architecture.get_result_address_register(original.preserved_registers)
        for parameter, register in hidden.items():
            slot = self.model.add_slot(value := self.shapes.inputs[parameter])
            assert value.pointee
            value.pointee.alignment = max(value.pointee.alignment, 64)
            rows += [slot, False, 0, 8, architecture.locations[register]]
        return rows

    def _list_callee_rows(self) -> list[int]:
        architecture, rows, argument_count = self.subject.architecture, list[int](), 0
        for stub in self.stubs.stubs:
            rows += [stub.kind, stub.library_index, argument_count, len(stub.arguments)]
            argument_count += len(stub.arguments)
            if result := stub.callee and stub.callee.result:
                register = architecture.integer_result
                register = f"{architecture.vector_prefix}0" if is_float(result.type) else register
                rows += [self.model.add_slot(result), architecture.locations[register]]
            else:
                rows += [-1, 0]
        return rows

    def _list_results(self) -> list[Scalar]:
        original, locations = self.subject.original, self.subject.architecture.locations
        results = [
            (locations[name] + part - start, min(size, 8), has_float_type)
            for offset, size, has_float_type in original.result_members
            if size <= 8 or not has_float_type
            for part in range(offset, offset + size, 8)
            for name, start, length in original.result_locations
            if start <= part < start + length and name in locations
        ]
        return results[: addresses.MAX_RESULTS]

    def _list_settings(self, is_emulated: bool) -> list[int]:
        subject, rules, architecture = self.subject, self.rules, self.subject.architecture
        is_relaxed = subject.relaxes_rounding and self.model.roles.uses_floats
        if is_relaxed and any(
            m.startswith(architecture.approximations) for m in self.source.mnemonics
        ):
            raise CannotRun("--relaxed-fp lets it approximate reciprocals")
        return [
            *[self.image.addresses[f"{ENTRY_LABEL}{i}"] for i in range(len(LABEL_PREFIXES))],
            *(_EMULATED_EFFORT if is_emulated else _NATIVE_EFFORT),
            max(16, subject.original.stack_alignment),
            min(subject.frame_bytes + _FRAME_MARGIN_BYTES, _MAX_FRAME_BYTES),
            *(rules.keeps_exceptions, rules.assumes_finite, not rules.keeps_signed_zeros),
            *(is_relaxed, rules.may_change_rounding),
            # QEMU faults on the inactive lanes of an x86-64 masked load.
            not (is_emulated and architecture.name == "x86-64"),
            subject.uses_scalable_vectors,
            *architecture.encode_preserved(subject.clone.preserved_registers),
        ]

    def serialize(self, is_emulated: bool) -> bytes:
        model, architecture = self.model, self.subject.architecture
        values = ValueTable(self.rules, model.roles, self.subject.relaxes_rounding)
        objects, fields, slots, candidates = (list[int]() for _ in range(4))
        for item in model.objects:
            shape = item.shape
            # Another pointer may store into an array that can overlap.
            stored_types = shape.stored_types + [item.element] * bool(item.alias_key)
            float_sizes = {get_size(stored) for stored in stored_types if is_float(stored)}
            objects += [item.address, item.size, item.is_variable, shape.alignment, item.row_bytes]
            objects += [-1 if shape.is_zeroed else values.add_type(item.element)]
            objects += [values.add_distribution(item.distribution), sum(float_sizes)]
            objects += [not shape.is_freed, item.alias_key, len(fields) // 4, len(item.fields)]
            fields += [number for layout, slot in item.fields for number in (*layout, slot)]
        for slot in model.slots:
            stored, options = (
                get_storage_type(slot.value.type),
                slot.default_candidates + slot.other_candidates,
            )
            slots += [get_size(stored), values.add_type(stored), len(candidates) // 2]
            slots += [len(slot.default_candidates), len(options), slot.pointee]
            slots += model.candidates.get_bounds(slot.value)
            candidates += [*candidate for candidate in options]
        masks = {site.preserved_registers: [0] for site in self.source.call_sites}
        masks = {registers: architecture.encode_preserved(registers) for registers in masks}
        sites = [
            *(
                self.image.addresses[f"{RETURN_LABEL}{i}"],
                site.is_noreturn,
                *masks[site.preserved_registers],
            )
            for i, site in enumerate(self.source.call_sites)
        ]
        tables = [
            _pack_words(self._list_settings(is_emulated)),
            *(bytes(self.image.data), bytes(self.source.is_vector_block)),
            *map(_pack_words, (objects, fields, slots, candidates, self._parameter_rows)),
            _pack_words([*result for result in self.results]),
            _pack_words([*argument for stub in self.stubs.stubs for argument in stub.arguments]),
            *map(_pack_words, (self._callee_rows, sites)),
            *values.serialize_tables(),
        ]
        body = b"".join(
            [pack("<q", len(table)) + table + bytes(-len(table) % 8) for table in tables]
        )
        return pack("<q", len(body)) + body


def _pack_words(words: list[int]) -> bytes:
    return pack(f"<{len(words)}q", *words)
