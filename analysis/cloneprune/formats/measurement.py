"""The results of `cloneprune tune`, stored beside the reports for `cloneprune report`."""

from cloneprune.formats import syntax

FILE_NAME = "measurements"
# A candidate's (function, fingerprint). The key no longer matches if the candidate's code changes.
MeasurementKey = tuple[str, str]


class Measurement:
    def __init__(self, time_fraction: float, is_chosen: bool, fault: str) -> None:
        # `time_fraction` is the fraction of the workload's time spent in the original function.
        self.time_fraction, self.is_chosen = time_fraction, is_chosen
        # How the candidate changed the workload's result; empty if it did not.
        self.fault = fault
        # The fraction of the original's time that the candidate saves, and the half-width of its
        # 95% confidence interval. None if there are too few samples.
        self.gain: float | None = None
        self.margin: float | None = None


def serialize_measurements(measurements: dict[MeasurementKey, Measurement]) -> str:
    rows = []
    for key, result in measurements.items():
        values = (result.time_fraction, result.gain, result.margin)
        fields = [*key, *["" if value is None else f"{value:.4f}" for value in values]]
        fields += ["chosen" * result.is_chosen, result.fault]
        rows.append("\t".join(map(syntax.escape_field, fields)))
    return syntax.serialize_sections(FILE_NAME, {"candidates": rows})


def parse_measurements(document: str) -> dict[MeasurementKey, Measurement]:
    ((_, body),) = syntax.parse_sections(document, FILE_NAME)
    measurements = {}
    for row in syntax.split_rows(body):
        fields = map(syntax.unescape_field, row.split("\t"))
        symbol, fingerprint, fraction, gain, margin, chosen, fault = fields
        result = Measurement(_parse_number(fraction), bool(chosen), fault)
        if gain:
            result.gain, result.margin = _parse_number(gain), _parse_number(margin)
        measurements[symbol, fingerprint] = result
    return measurements


def _parse_number(text: str) -> float:
    if not abs(number := float(text)) < 1e100:
        raise ValueError(text)
    return number
