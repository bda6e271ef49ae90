"""Draws an SVG chart of speed against code size, with a panel per build and a point per program."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from bench.speed.programs import PROGRAMS
from bench.speed.ratios import BaselineRatios

_WIDTH, _PANEL_HEIGHT, _LEGEND_HEIGHT = 860, 380, 30
# The bounds of the plot area within a panel.
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, _WIDTH - 20, 30, _PANEL_HEIGHT - 50
_POINT_RADIUS, _LABEL_HEIGHT, _CHARACTER_WIDTH = 4, 12, 6.4
_HELD_OUT_COLOR, _OTHER_COLOR = "#b34700", "#1f5fa8"
_MAX_TICK_COUNT = 10


@dataclass(frozen=True)
class _Point:
    program: str
    # Percentages of the plain build's code size and cost.
    growth: float
    saving: float


@dataclass(frozen=True)
class _Axis:
    ticks: range
    start_pixel: float
    end_pixel: float

    def compute_pixel(self, value: float) -> float:
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start_pixel + fraction * (self.end_pixel - self.start_pixel)


@dataclass(frozen=True)
class _Box:
    """A rectangle, given by its center and size."""

    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: _Box) -> bool:
        return (
            2 * abs(self.x - other.x) < self.width + other.width
            and 2 * abs(self.y - other.y) < self.height + other.height
        )


def draw_chart(builds: Mapping[str, Mapping[str, BaselineRatios]], metric: str) -> str:
    """Return the SVG for `builds`, which maps a build and a program to their ratios.

    The first panel has the fastest native build of each program. `metric` names the measured cost.
    """
    native_points = {
        program: _create_point(program, row.native_size, row.min_native_cost)
        for rows in builds.values()
        for program, row in rows.items()
        if row.native_size and row.min_native_cost
    }
    panels = {"-O3 -march (not portable)": list(native_points.values())}
    for build, rows in builds.items():
        panels[build] = [
            _create_point(name, r.size, r.newest_path_cost) for name, r in rows.items()
        ]
    panels = {title: points for title, points in panels.items() if points}
    all_points = [point for points in panels.values() for point in points]
    x_axis = _Axis(_choose_ticks([point.growth for point in all_points]), _LEFT, _RIGHT)
    y_axis = _Axis(_choose_ticks([point.saving for point in all_points]), _BOTTOM, _TOP)

    height = _LEGEND_HEIGHT + _PANEL_HEIGHT * len(panels)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}")
    svg.set("style", "font: 11px sans-serif; text-anchor: middle")
    _add_element(svg, "title", f"{metric} saved against code growth, relative to the plain build")
    _add_element(svg, "rect", width=_WIDTH, height=height, fill="white")
    for x, is_held_out, text in ((620, True, "held-out program"), (740, False, "other program")):
        _draw_marker(svg, x, 18, is_held_out)
        _add_element(svg, "text", text, x=x + 9, y=22, text_anchor="start")
    for index, (title, points) in enumerate(panels.items()):
        offset = _LEGEND_HEIGHT + index * _PANEL_HEIGHT
        panel = _add_element(svg, "g", transform=f"translate(0 {offset})")
        _draw_axes(panel, title, metric, x_axis, y_axis)
        _draw_points(panel, points, x_axis, y_axis)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"


def _create_point(program: str, size: float, cost: float) -> _Point:
    return _Point(program, 100 * (size - 1), 100 * (1 - cost))


def _choose_ticks(values: Sequence[float]) -> range:
    """Return round tick values that enclose 0 and `values`, with a margin for the labels."""
    low, high = min([0, *values]), max([1, *values])
    margin = (high - low) / 20
    steps = (digit * 10**exponent for exponent in itertools.count() for digit in (1, 2, 5))
    step = next(step for step in steps if high - low <= step * _MAX_TICK_COUNT)
    first, last = math.floor((low - margin) / step), math.ceil((high + margin) / step)
    return range(first * step, last * step + 1, step)


def _draw_axes(panel: Element, title: str, metric: str, x_axis: _Axis, y_axis: _Axis) -> None:
    _add_element(panel, "text", title, x=_LEFT, y=_TOP - 10, text_anchor="start", font_size=15)
    for tick in x_axis.ticks:
        x, color = x_axis.compute_pixel(tick), "#e4e4e4" if tick else "#888"
        _add_element(panel, "line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM, stroke=color)
        _add_element(panel, "text", f"{tick}%", x=x, y=_BOTTOM + 15)
    for tick in y_axis.ticks:
        y, color = y_axis.compute_pixel(tick), "#e4e4e4" if tick else "#888"
        _add_element(panel, "line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke=color)
        _add_element(panel, "text", f"{tick}%", x=_LEFT - 6, y=y + 4, text_anchor="end")
    _add_element(panel, "text", "Code growth", x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 33, font_size=13)
    rotation = f"translate(22 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    _add_element(panel, "text", f"{metric} saved", transform=rotation, font_size=13)


def _draw_points(panel: Element, points: Sequence[_Point], x_axis: _Axis, y_axis: _Axis) -> None:
    size = 2 * _POINT_RADIUS
    markers = [
        _Box(x_axis.compute_pixel(point.growth), y_axis.compute_pixel(point.saving), size, size)
        for point in points
    ]
    occupied = list(markers)
    for point, marker in zip(points, markers, strict=True):
        is_held_out = PROGRAMS[point.program].is_held_out
        color = _HELD_OUT_COLOR if is_held_out else _OTHER_COLOR
        # Of the positions with the fewest overlaps, min() returns the first, which is the nearest.
        label = min(
            _list_label_positions(marker, _CHARACTER_WIDTH * len(point.program)),
            key=lambda box: sum(map(box.overlaps, occupied)),
        )
        occupied.append(label)
        # The leader line ends at the nearest point of the label's bounding box.
        x = min(max(marker.x, label.x - label.width / 2), label.x + label.width / 2)
        y = min(max(marker.y, label.y - label.height / 2), label.y + label.height / 2)
        _add_element(panel, "line", x1=marker.x, y1=marker.y, x2=x, y2=y, stroke=color, opacity=0.4)
        _add_element(panel, "text", point.program, x=label.x, y=label.y + 4, fill=color)
        tooltip = f"{point.program}: {point.saving:z.0f}% saved, {point.growth:z.0f}% more code"
        _add_element(_draw_marker(panel, marker.x, marker.y, is_held_out), "title", tooltip)


def _list_label_positions(marker: _Box, width: float) -> Iterator[_Box]:
    """Yield the bounding boxes inside the plot area for the label of `marker`, nearest first."""
    for distance in range(_POINT_RADIUS + 3, 90, 6):
        for degrees in (0, 180, 270, 90, 330, 30, 210, 150, 300, 60, 240, 120):
            x = marker.x + math.cos(math.radians(degrees)) * (distance + width / 2)
            y = marker.y + math.sin(math.radians(degrees)) * (distance + _LABEL_HEIGHT / 2)
            if _LEFT < x - width / 2 < _RIGHT - width and _TOP < y < _BOTTOM - _LABEL_HEIGHT / 2:
                yield _Box(x, y, width, _LABEL_HEIGHT)


def _draw_marker(parent: Element, x: float, y: float, is_held_out: bool) -> Element:
    fill, stroke = (_HELD_OUT_COLOR, _HELD_OUT_COLOR) if is_held_out else ("white", _OTHER_COLOR)
    return _add_element(parent, "circle", cx=x, cy=y, r=_POINT_RADIUS, fill=fill, stroke=stroke)


def _add_element(parent: Element, tag: str, text: str = "", **attributes: str | float) -> Element:
    element = ElementTree.SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        element.set(
            name.replace("_", "-"), value if isinstance(value, str) else f"{round(value, 1):g}"
        )
    return element
