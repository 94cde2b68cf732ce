"""Draws a graph as SVG, from the top down, in a column of boxes.

Each box is laid out alone, in rows. An edge that skips a row gets a bend there, so that it passes
between the vertices. An edge that skips a box takes a lane to the right of them all.
"""

from __future__ import annotations

import html
import statistics
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

# Sizes, in pixels.
_LETTER, _LINE = 7.3, 16
_HEIGHT, _ROW, _GAP, _MARGIN, _LANE = 36, 62, 16, 14, 10
_NOTE_LETTERS = 27
_CAPTION = _NOTE_LETTERS * _LETTER + 2 * _MARGIN
_SWEEPS = 3

_INK, _FAINT, _EDGE = "#1f2328", "#57606a", "#6e7781"
_BOX, _OUTLINE, _STORED, _INPUT = "#fff8ec", "#c77700", "#ffd58a", "#e3eefb"
_LEGEND = {"already in memory": _INPUT, "only in the kernel": "white", "stored": _STORED}


@dataclass(eq=False)
class Vertex:
    """An op or an input. With no label, it is a bend in an edge."""

    label: str = ""
    detail: str = ""
    sources: list[Vertex] = field(default_factory=list)
    is_stored: bool = False
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return max(len(self.label), len(self.detail)) * _LETTER + _GAP if self.label else 0


@dataclass
class Box:
    """Its vertices follow their sources. A source that is in no box is an input."""

    title: str
    notes: list[str]
    vertices: list[Vertex]


class _Layout:
    """A box's rows, of which the first lies above it and holds what comes in."""

    def __init__(self, box: Box, exported: set[Vertex], boxed: set[Vertex]) -> None:
        self.box = box
        self.notes = [line for note in box.notes for line in textwrap.wrap(note, _NOTE_LETTERS)]
        heights = dict.fromkeys(box.vertices, 0)
        for vertex in reversed(box.vertices):
            for source in heights.keys() & vertex.sources:
                heights[source] = max(heights[source], heights[vertex] + 1)
        last = max(heights.values()) + 1
        self.rows: list[list[Vertex]] = [[] for _ in range(last + 1)]
        # Each source's vertex, and then its bends, by row.
        self.trunks: dict[Vertex, dict[int, Vertex]] = {}
        for vertex in box.vertices:
            row, sources = last - heights[vertex], dict.fromkeys(vertex.sources)
            for source in sources:
                if source not in self.trunks:
                    entry = Vertex() if source in boxed else Vertex(source.label, source.detail)
                    self._add(source, entry, 0)
            above = [self._reach(source, row - 1) for source in sources]
            self._add(vertex, Vertex(vertex.label, vertex.detail, above, vertex.is_stored), row)
        self.exits = {each: self._reach(each, last) for each in box.vertices if each in exported}
        self.width = self._arrange()
        self.height = max(last * _ROW, (len(self.notes) + 1) * _LINE + 2 * _MARGIN)
        self.top = 0.0

    def _add(self, source: Vertex, vertex: Vertex, row: int) -> None:
        self.trunks.setdefault(source, {})[row] = vertex
        self.rows[row].append(vertex)

    def _reach(self, source: Vertex, row: int) -> Vertex:
        trunk = self.trunks[source]
        for below in range(max(trunk) + 1, row + 1):
            self._add(source, Vertex(sources=[trunk[below - 1]]), below)
        return trunk[row]

    def _arrange(self) -> float:
        """Move each vertex towards its neighbours, and return the width that they all take."""
        vertices = [vertex for row in self.rows for vertex in row]
        sources = {vertex: vertex.sources for vertex in vertices}
        readers: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in vertices}
        for vertex in vertices:
            for source in vertex.sources:
                readers[source].append(vertex)
        for rows, neighbours in [(self.rows[::-1], readers), (self.rows, sources)] * _SWEEPS:
            for row in rows:
                for vertex in row:
                    vertex.x = statistics.fmean(each.x for each in neighbours[vertex] or [vertex])
                _spread(row)
        left = min(vertex.x - vertex.width / 2 for vertex in vertices)
        for vertex in vertices:
            vertex.x -= left
        return max(vertex.x + vertex.width / 2 for vertex in vertices)

    def place(self, centre: float, top: float) -> float:
        """Move to this place in the picture, and return where the box ends."""

        self.top = top + (_HEIGHT + _MARGIN if self.rows[0] else 0)
        for number, row in enumerate(self.rows):
            for vertex in row:
                vertex.x += centre - self.width / 2
                vertex.y = self.top + (number - 0.5) * _ROW if number else top + _HEIGHT / 2
        return self.top + self.height


def _spread(row: list[Vertex]) -> None:
    """Move a row's vertices apart by as little as will keep them from overlapping."""
    row.sort(key=lambda vertex: vertex.x)
    packed, right = {}, 0.0
    runs: list[list[float]] = []  # Of touching vertices: how far each would like to shift.
    for vertex in row:
        packed[vertex] = right + vertex.width / 2
        right += vertex.width + _GAP
        runs.append([vertex.x - packed[vertex]])
        while len(runs) > 1 and statistics.fmean(runs[-2]) > statistics.fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    shifts = [shift for run in runs for shift in [statistics.fmean(run)] * len(run)]
    for vertex, shift in zip(row, shifts, strict=True):
        vertex.x = packed[vertex] + shift


def draw(boxes: list[Box]) -> str:
    boxed = {vertex for box in boxes for vertex in box.vertices}
    exported = {
        source
        for box in boxes
        for source in {each for vertex in box.vertices for each in vertex.sources} - {*box.vertices}
    }
    layouts = [_Layout(box, exported, boxed) for box in boxes]
    widest = max(12 * _GAP, *(layout.width for layout in layouts))
    right, bottom = _CAPTION + widest + 2 * _MARGIN, _MARGIN - _HEIGHT + 0.0
    for layout in layouts:
        bottom = layout.place(_MARGIN + _CAPTION + widest / 2, bottom + _HEIGHT)
    lanes: dict[Vertex, float] = {}
    shapes = [shape for layout in layouts for shape in _box(layout, right)]
    shapes += _links(layouts, lanes, right)
    shapes += [shape for layout in layouts for shape in _contents(layout)]
    shapes += _legend(bottom + _MARGIN)
    width, height = max([right, *lanes.values()]) + _MARGIN, bottom + 3 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" role="img" font-family="monospace" font-size="12">'
        f"<title>Pending ops, boxed by kernel</title>"
        f"{_rectangle(0, 0, width, height, 'white', 'none')}{''.join(shapes)}</svg>"
    )


def _box(layout: _Layout, right: float) -> Iterator[str]:
    yield _rectangle(_MARGIN, layout.top, right - _MARGIN, layout.height, _BOX, _OUTLINE)
    left, top = 2 * _MARGIN, layout.top + 1.5 * _LINE
    yield _text(left, top, layout.box.title, _INK, 'font-weight="bold"')
    for number, line in enumerate(layout.notes, 1):
        yield _text(left, top + number * _LINE, line, _FAINT)


def _links(layouts: list[_Layout], lanes: dict[Vertex, float], right: float) -> Iterator[str]:
    """Join each stored result to the later boxes that read it."""
    makers = {vertex: layout for layout in layouts for vertex in layout.exits}
    for previous, layout in zip([None, *layouts], layouts, strict=False):
        for source, trunk in layout.trunks.items():
            if source not in makers or (maker := makers[source]) is layout:
                continue
            start, end = maker.exits[source], trunk[0]
            leaves, arrives = maker.top + maker.height, end.y - _HEIGHT / 2
            path = f"M{start.x:.0f} {start.y + _HEIGHT / 2:.0f}V{leaves:.0f}"
            if maker is previous:
                yield _path(path + _curve(start.x, leaves, end.x, arrives))
                continue
            lane = lanes.setdefault(source, right + _LANE * (len(lanes) + 1))
            yield _path(
                f"{path}q0 {_LANE} {_LANE} {_LANE}H{lane:.0f}V{arrives - _LANE:.0f}"
                f"H{end.x + _LANE:.0f}q{-_LANE} 0 {-_LANE} {_LANE}"
            )


def _contents(layout: _Layout) -> Iterator[str]:
    for number, row in enumerate(layout.rows):
        for vertex in row:
            x, top = vertex.x, vertex.y - _HEIGHT / 2
            yield from _edges(vertex)
            if not vertex.label:
                yield _path(f"M{x:.0f} {top:.0f}v{_HEIGHT}")
                continue
            fill = _STORED if vertex.is_stored else "white" if number else _INPUT
            yield _rectangle(x - vertex.width / 2, top, vertex.width, _HEIGHT, fill, _EDGE)
            yield _text(x, top + 15, vertex.label, _INK, 'text-anchor="middle" font-weight="bold"')
            yield _text(x, top + 29, vertex.detail, _FAINT, 'text-anchor="middle"')


def _edges(vertex: Vertex) -> Iterator[str]:
    top, share = vertex.y - _HEIGHT / 2, vertex.width / (len(vertex.sources) + 1)
    arrow = 6 if vertex.label else 0
    for number, source in enumerate(sorted(vertex.sources, key=lambda each: each.x), 1):
        x, start = vertex.x - vertex.width / 2 + number * share, source.y + _HEIGHT / 2
        yield _path(f"M{source.x:.0f} {start:.0f}{_curve(source.x, start, x, top - arrow)}")
        if arrow:
            yield f'<path d="M{x:.0f} {top:.0f}l-4 -{arrow}h8z" fill="{_EDGE}"/>'


def _legend(top: float) -> Iterator[str]:
    left: float = _MARGIN
    for meaning, fill in _LEGEND.items():
        yield _rectangle(left, top, _LINE, _LINE, fill, _EDGE)
        yield _text(left + 1.4 * _LINE, top + 12, meaning, _FAINT)
        left += len(meaning) * _LETTER + 2.5 * _LINE


def _curve(x: float, y: float, end_x: float, end_y: float) -> str:
    middle = (y + end_y) / 2
    return f"C{x:.0f} {middle:.0f} {end_x:.0f} {middle:.0f} {end_x:.0f} {end_y:.0f}"


def _path(commands: str) -> str:
    return f'<path d="{commands}" fill="none" stroke="{_EDGE}" stroke-width="1.3"/>'


def _rectangle(x: float, y: float, width: float, height: float, fill: str, stroke: str) -> str:
    return (
        f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" rx="5" '
        f'fill="{fill}" stroke="{stroke}"/>'
    )


def _text(x: float, y: float, text: str, fill: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{fill}" {attributes}>{html.escape(text)}</text>'
