"""Tracks which blocks a check must cover, which it should try to cover, and which it has covered."""

from cloneprune import ir
from cloneprune.ir import opcodes
from cloneprune.ir.opcodes import Opcode
from cloneprune.ir.statements import Statement
from cloneprune.ir.types import VECTOR, Type
from cloneprune.validate.executor import DifferentialRun
from cloneprune.validate.pairing import SOURCE, TARGET, SnapshotPairing
from cloneprune.validate.regions import BlockId, Region


class BlockCoverage:
    """Blocks with vector code or new side effects are required, and so are their source blocks.

    A scalar copy of source statements, such as the loop that runs when arrays overlap, is
    optional. Each transformed loop must still have run in some form.
    """

    def __init__(self, pairing: SnapshotPairing, final: ir.Function) -> None:
        self._pairing, (source, target) = pairing, pairing.functions
        self._source, self._target = source, target
        self._source_sites = {_get_site(source, statement) for statement in pairing.keys[SOURCE]}
        # The blocks that have run or have already failed the check, and the target edges taken.
        self.covered: set[BlockId] = set()
        self._taken_edges: set[int] = set()
        changed = sorted({statement.block for statement in pairing.unmatched[TARGET]})
        required = [block for block in changed if self._is_required(block, final)]
        self.optional = {(TARGET, block) for block in changed}
        self.required = {(TARGET, block) for block in required}
        locations = {*self._get_new_locations(block) for block in required}
        for loop in source.loops.values():
            for block in loop.direct_blocks if loop.number not in pairing.preserved_loops else []:
                if statements := source.blocks[block].statements:
                    self.optional.add((SOURCE, block))
                body = set(statements).difference(source.get_phis(block))
                if block == loop.header or locations.intersection(map(source.get_location, body)):
                    self.required.add((SOURCE, block))
        # Each edge into or out of new code carries other values.
        self._edges = {*target.in_edges[block] + target.out_edges[block] for block in changed}
        # A short input may never reach these.
        self.new_latches = {
            (TARGET, target.edges[edge].source)
            for loop in target.loops.values()
            if (TARGET, loop.header) in self.required
            for edge in target.in_edges[loop.header][1:]
        }

    def _is_required(self, block: int, final: ir.Function) -> bool:
        statements = self._target.blocks[block].statements
        results = [statement.result for statement in statements if statement.result]
        # If no result is left in the final code, later passes found that the block never runs.
        is_dead = results and final.definitions.keys().isdisjoint(results)
        return not is_dead and any(map(self._is_new_operation, statements))

    def _is_new_operation(self, statement: Statement) -> bool:
        if statement not in self._pairing.unmatched[TARGET]:
            return False
        is_control = statement.opcode.is_branch or statement.opcode is opcodes.RETURN
        is_access = not is_control and not statement.has_no_side_effects()
        is_new_access = is_access and _get_site(self._target, statement) not in self._source_sites
        return is_new_access or self._target.uses_vectors(statement)

    def _get_new_locations(self, target_block: int) -> set[str]:
        statements = self._target.blocks[target_block].statements
        unmatched = self._pairing.unmatched[TARGET].intersection(statements)
        return set(map(self._target.get_location, unmatched)) - {"-"}

    def list_uncovered(self, region: Region, blocks: set[BlockId]) -> list[BlockId]:
        return region.select_blocks(blocks - self.covered)

    def add_runs(self, region: Region, runs: list[DifferentialRun]) -> None:
        """Also stops requiring blocks that are only a further unrolled copy of covered vector code.

        GCC often cannot tell that an epilogue has no iterations left for such a copy.
        """
        self.covered.update(*[run.blocks for run in runs])
        self._taken_edges.update(*[run.target_edges for run in runs])
        target, tested = self._target, set(self.covered)
        for side, block in self.list_uncovered(region, self.required):
            if side == TARGET and len(target.in_edges[block]) == 1:
                previous = target.edges[target.in_edges[block][0]].source
                while len(target.in_edges[previous]) == 1 and not self._get_vector_sites(previous):
                    previous = target.edges[target.in_edges[previous][0]].source
                sites, previous_sites = map(self._get_vector_sites, (block, previous))
                if sites and (side, previous) in tested and sites <= previous_sites:
                    tested.add((side, block))
                    self.required.remove((side, block))

    def _get_vector_sites(self, block: int) -> set[tuple[Type, Opcode, str, str]]:
        statements = filter(self._target.uses_vectors, self._target.blocks[block].statements)
        return {
            (user.type, *_get_site(self._target, user)) for user in statements if not user.is_phi
        }

    def are_epilogues(self, blocks: list[BlockId]) -> bool:
        """Whether each of `blocks` only repeats a covered block with shorter vectors."""
        covered = [block for side, block in self.required & self.covered if side == TARGET]
        return all(
            side == TARGET
            and any(
                self._count_lanes(other) > self._count_lanes(block)
                # The loads that predictive commoning puts before a loop have no location.
                and (not locations or locations & self._get_new_locations(other))
                for other in covered
            )
            for side, block in blocks
            for locations in [self._get_new_locations(block) if side == TARGET else set()]
        )

    def _count_lanes(self, block: int) -> int:
        types = [statement.type for statement in self._target.blocks[block].statements]
        return max([vector.count for vector in types if vector.kind == VECTOR], default=0)

    def list_edges(self, region: Region) -> list[int]:
        """The target edges of `region` that enter or leave a changed block."""
        edges = [*self._target.out_edges[block] for block in region.blocks[TARGET]]
        return [edge for edge in edges if edge in self._edges]

    def covers_phi_edges(self, region: Region) -> bool:
        """Whether each edge of `region` that supplies an operand to a changed PHI was taken."""
        target, unmatched = self._target, self._pairing.unmatched[TARGET]
        edges = {region.starts[TARGET]} | set(self.list_edges(region)) - region.stops[TARGET]
        blocks = [target.edges[edge].destination for edge in edges - self._taken_edges]
        return all(unmatched.isdisjoint(target.get_phis(block)) for block in blocks)

    def find_source_loops(self, region: Region, blocks: list[BlockId]) -> list[int]:
        """The numbers of the source loops that `blocks` are in or were generated from."""
        source, numbers = self._source, set[int]()
        locations: dict[int, set[str]] = {}
        for block in region.blocks[SOURCE]:
            for loop in source.get_enclosing_loops(block)[:1]:
                block_locations = map(source.get_location, source.blocks[block].statements)
                locations.setdefault(loop.number, set()).update(block_locations)
        new_code = [block for block in blocks if block[0] == TARGET and block in self.required]
        for side, block in new_code or blocks:
            loops = self._pairing.functions[side].get_enclosing_loops(block)
            number = loops[0].number if loops else -1
            if number in locations and source.is_innermost(source.loops[number]):
                numbers.add(number)
            elif side == TARGET:
                # A copy of a loop has a new number, and a completely unrolled loop has none.
                new_locations = self._get_new_locations(block)
                counts = {loop: len(locations[loop] & new_locations) for loop in locations}
                numbers.update(loop for loop in counts if counts[loop] == max(1, *counts.values()))
        return sorted(numbers)


def _get_site(function: ir.Function, statement: Statement) -> tuple[Opcode, str, str]:
    return statement.opcode, statement.callee, function.get_location(statement)
