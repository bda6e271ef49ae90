"""Chooses the specializations of `cloneprune tune`, whose only build cannot have compiled them.

They are never timed, so the only case taken is the one that seldom loses: an inner loop with a
constant trip count, in a function for which no candidate gained much.
"""

from cloneprune.auto.specialization import decode_arguments
from cloneprune.tune.recipes import SCALAR
from cloneprune.tune.selection import ConstantArguments
from cloneprune.tune.tuner import TuningResult

_MIN_TIME_FRACTION = 0.1
# A larger measured gain means that the inner loop is vectorized, which unrolling could prevent.
_MAX_MEASURED_GAIN = 0.5


def choose_specializations(result: TuningResult) -> ConstantArguments:
    timings = result.timings
    specializations: ConstantArguments = {}
    for function, selected in result.selection.selected.items():
        registers = timings.usual_arguments.get(function, {})
        arguments = decode_arguments(function.loop_parameters, registers)
        trip_counts = {p.index: value for p, value in arguments.items() if p.is_inner_bound}
        if not trip_counts or timings.get_time_fraction(function.original) < _MIN_TIME_FRACTION:
            continue
        usable = [v for v in function.candidates if v.is_usable and v.recipe_name != SCALAR]
        versions = list(selected) or sorted(usable, key=timings.get_time_fraction)[:1]
        comparisons = [
            timings.compare_versions(v, function.original) for v in versions if v.is_runnable
        ]
        # Other argument values run the version's own code, so it must not be slower.
        if comparisons and all(-c.gain_margin <= c.gain < _MAX_MEASURED_GAIN for c in comparisons):
            specializations |= dict.fromkeys(versions, trip_counts)
    return specializations
