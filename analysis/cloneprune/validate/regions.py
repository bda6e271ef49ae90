"""Splits a pair of snapshots into regions, each from one cut point to the next ones.

If every region ends in the same state on both sides, the functions are equivalent. So only changed
regions need to run, and a loop deep inside a function is as easy to reach as any other.
"""

from cloneprune import ir
from cloneprune.graphs.dominance import Dominators
from cloneprune.ir import opcodes
from cloneprune.ir.function import GimpleLoop
from cloneprune.ir.operands import Operand
from cloneprune.ir.statements import Statement
from cloneprune.validate.pairing import SIDES, SOURCE, TARGET, SnapshotPairing

# The edge out of the entry block, on either side.
ENTRY = 0
# A side, and the index of one of its blocks or edges.
type BlockId = tuple[int, int]
type EdgeId = tuple[int, int]


class Region:
    def __init__(
        self,
        functions: tuple[ir.Function, ir.Function],
        pairing: SnapshotPairing | None,
        start: int,
        cut_points: dict[int, int],
    ) -> None:
        """`cut_points` maps source edges to target edges. Without a `pairing`, `start` is ENTRY."""
        self.functions, self.pairing, self.starts = functions, pairing, (start, cut_points[start])
        self.shared_live_ins = pairing.shared_live_ins if pairing else set()
        self.blocks: list[list[int]] = []
        self.stops: list[set[int]] = []
        for side, stops in enumerate((cut_points.keys(), set(cut_points.values()))):
            function, pending, visited = functions[side], [self.starts[side]], set()
            while pending:
                if (block := function.edges[pending.pop()].destination) not in visited:
                    visited.add(block)
                    pending += [edge for edge in function.out_edges[block] if edge not in stops]
            self.blocks.append(sorted(visited))
            self.stops.append({*function.out_edges[block] for block in visited} & stops)
        self.block_ids = [(side, block) for side in (TARGET, SOURCE) for block in self.blocks[side]]
        self.cut_points = {stop: cut_points[stop] for stop in self.stops[SOURCE]}
        # For each side, the SSA names that are live at the start and used in the region.
        self.live_in: list[list[Operand]] = [[], []]
        # For each cut point, the SSA names to compare there.
        self.live_out: dict[int, list[Operand]] = {}
        # The branch edges that dominate the start. A matched pair is listed only for the source.
        self.guards: list[EdgeId] = []

    def list_statements(self, side: int) -> list[Statement]:
        return [*self.functions[side].blocks[block].statements for block in self.blocks[side]]

    def list_loops(self, side: int) -> list[GimpleLoop]:
        loops = self.functions[side].loops.values()
        return [loop for loop in loops if loop.header in self.blocks[side]]

    def select_blocks(self, blocks: set[BlockId]) -> list[BlockId]:
        return [block for block in self.block_ids if block in blocks]

    def slice_operands(self, side: int, operands: list[Operand]) -> list[Operand]:
        """The backward slice of `operands`, up to the shared live-ins."""
        return self.functions[side].get_backward_slice(operands, self.shared_live_ins)

    def slice_live_ins(self, side: int) -> list[Operand]:
        return self.slice_operands(side, self.live_in[side])

    def can_exit(self, side: int) -> bool:
        return not all(self.functions[side].out_edges[block] for block in self.blocks[side])


def _list_operands(statements: list[Statement]) -> list[Operand]:
    return list(dict.fromkeys([*statement.operands for statement in statements]))


def build_function_region(source: ir.Function, target: ir.Function) -> Region:
    region = Region((source, target), None, ENTRY, {ENTRY: ENTRY})
    for side, function in enumerate(region.functions):
        statements = [*block.statements for block in function.blocks]
        region.live_in[side] = list(filter(function.is_parameter, _list_operands(statements)))
    return region


class RegionBuilder:
    def __init__(self, pairing: SnapshotPairing) -> None:
        self._pairing, self._functions = pairing, pairing.functions
        self._names = list(dict.fromkeys([*side.definitions for side in self._functions]))
        self._bits = {name: 1 << index for index, name in enumerate(self._names)}
        self._live = [function.compute_liveness(self._bits) for function in self._functions]
        masks = [sum([self._bits[name] for name in names]) for names in pairing.unavailable]
        matching = pairing.match_edges()
        self._matched_target_edges = set(matching.values())
        self._cut_points = {ENTRY: ENTRY}
        for edges in matching.items():
            if ENTRY not in edges and not self._is_live(masks, edges):
                self._cut_points[edges[SOURCE]] = edges[TARGET]
        self._dominators = [Dominators(function.graph).immediate for function in self._functions]

    def _is_live(self, masks: list[int], edges: tuple[int, int]) -> bool:
        """Whether on either side a name in its bit mask is live on its edge."""
        return any(self._live[side][edges[side]] & masks[side] for side in SIDES)

    def build_changed_regions(self) -> list[Region]:
        """Run the last region first: one that starts at a latch also covers later iterations."""
        while True:
            starts = sorted(self._cut_points)
            regions = [self._build_region(start) for start in starts if start in self._cut_points]
            if len(self._cut_points) == len(starts):
                return list(map(self._add_data_flow, filter(self._is_changed, regions)))

    def _build_region(self, start: int) -> Region:
        """Removes the cut points that only one side would reach, as in a duplicated loop."""
        while True:
            region = Region(self._functions, self._pairing, start, self._cut_points)
            has_new_exit = region.can_exit(TARGET) and not region.can_exit(SOURCE)
            is_bypassed = has_new_exit or not region.stops[TARGET] <= {*region.cut_points.values()}
            invalid_stops = [
                stop
                for stop, target_stop in region.cut_points.items()
                if stop != start and (is_bypassed or target_stop not in region.stops[TARGET])
            ] or self._find_versioned_stops(region)
            if not invalid_stops:
                return region
            for stop in invalid_stops:
                del self._cut_points[stop]

    def _find_versioned_stops(self, region: Region) -> list[int]:
        """The stops that a new branch can bypass, as to reach another version of a loop."""
        return [
            stop
            for stop, target_stop in (region.cut_points.items() if self._is_changed(region) else ())
            if stop != region.starts[SOURCE]
            and self._count_bypasses(region, SOURCE, stop)
            < self._count_bypasses(region, TARGET, target_stop)
        ]

    def _count_bypasses(self, region: Region, side: int, stop: int) -> int:
        """The number of distinct branches with an edge from which `stop` is no longer reachable."""
        function, region_blocks = self._functions[side], set(region.blocks[side])
        edges, blocks = {stop}, [function.edges[stop].source]
        for block in blocks:
            for edge in function.in_edges[block]:
                is_new = edge not in region.stops[side] and edge not in edges
                if is_new and function.edges[edge].source in region_blocks:
                    edges.add(edge)
                    blocks.append(function.edges[edge].source)
        forks = [block for block in blocks if not edges.issuperset(function.out_edges[block])]
        branches = filter(None, map(function.get_branch, forks))
        return len({self._pairing.keys[side][branch] for branch in branches})

    def _is_changed(self, region: Region) -> bool:
        return any(self._pairing.is_changed(*block) for block in region.block_ids)

    def _add_data_flow(self, region: Region) -> Region:
        for side, function in enumerate(self._functions):
            live = self._live[side][region.starts[side]]
            region.live_in[side] = [
                operand
                for operand in _list_operands(region.list_statements(side))
                if live & self._bits.get(operand, 0) or function.is_parameter(operand)
            ]
        for edges in region.cut_points.items():
            region.live_out[edges[SOURCE]] = self._list_live_outs(region, edges)
        region.guards = [*self._list_guards(side, region.starts[side]) for side in (TARGET, SOURCE)]
        return region

    def _list_live_outs(self, region: Region, edges: tuple[int, int]) -> list[Operand]:
        """The results that are live on both `edges`, or that a later region takes as a live-in."""
        live = [self._decode_mask(self._live[side][edges[side]]) for side in SIDES]
        needed = set(live[SOURCE]).intersection(live[TARGET])
        for side in SIDES:
            needed |= region.shared_live_ins.intersection(region.slice_operands(side, live[side]))
        results = [statement.result for statement in region.list_statements(SOURCE)]
        return [name for name in results if name in needed]

    def _decode_mask(self, mask: int) -> list[Operand]:
        names = []
        while mask:
            names.append(self._names[index := mask.bit_length() - 1])
            mask ^= 1 << index
        return names

    def _list_guards(self, side: int, start: int) -> list[EdgeId]:
        """The edges that dominate `start` and leave an `if` whose operands can be recomputed."""
        function, edges = self._functions[side], [start]
        block = function.edges[start].source
        while block > 0:
            edges += function.in_edges[block] if len(function.in_edges[block]) == 1 else []
            block = self._dominators[side][block]
        return [
            (side, edge)
            for edge in edges
            if side == SOURCE or edge not in self._matched_target_edges
            if (branch := function.get_branch(function.edges[edge].source))
            and branch.opcode is not opcodes.SWITCH
            and self._pairing.unavailable[side].isdisjoint(branch.operands)
        ]

    def widen_region(self, region: Region, stop: int) -> bool:
        """Removes the cut points at the start and `stop`, and in the loops that those edges enter.

        Also removes those at which a PHI is live that only one side starts from, because the other
        side computed its value earlier. Returns whether any was removed.
        """
        source, count = self._functions[SOURCE], len(self._cut_points)
        ends = [edge for edge in (region.starts[SOURCE], stop) if edge > ENTRY]
        headers = {source.edges[edge].destination for edge in ends}
        masks = [self._mask_one_sided_inputs(region, side) for side in SIDES]
        for edge, target_edge in list(self._cut_points.items()):
            loops = source.get_enclosing_loops(source.edges[edge].source)
            is_in_loop = any(loop.header in headers for loop in loops)
            if edge in ends or is_in_loop or self._is_live(masks, (edge, target_edge)):
                del self._cut_points[edge]
        return len(self._cut_points) < count

    def _mask_one_sided_inputs(self, region: Region, side: int) -> int:
        """A bit mask of the SSA names that depend on a PHI which only `side` has as a live-in."""
        names, definitions = region.slice_live_ins(side), self._functions[side].definitions
        inputs = region.shared_live_ins.intersection(names) - set(region.slice_live_ins(1 - side))
        phis = {name for name in inputs if definitions[name].is_phi}
        users = [name for name in names if phis.intersection(region.slice_operands(side, [name]))]
        return sum([self._bits[name] for name in users])
