"""Renders gloss graphs as text and as SVG, using only the standard library."""

import html
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from gigr.errors import GigrError
from gigr.parsing.structure import Edge, GraphStructure
from gigr.text.terminal import escape_controls

MAX_SVG_NODES = 1000

_MAX_CELL_WIDTH = 40  # In terminal columns.

# Sizes in pixels.
_NODE_FONT_SIZE, _LABEL_FONT_SIZE = 15, 11
_MARGIN, _NODE_GAP, _LEVEL_HEIGHT, _NODE_HEIGHT = 14, 14, 24, 46
_CHARACTER_WIDTH_RATIO = 0.62  # Character width divided by font size. The font is monospaced.

_FILL_BY_ROLE = {"lexical": "#dbeafe", "reference": "#fde9c8", "agreement": "#dcf5dc"}
_PRIMARY_COLOR, _SECONDARY_COLOR, _DEFAULT_FILL = "#1f2933", "#52606d", "#ece7f6"


def render_text(graph: GraphStructure, explain: bool = False) -> str:
    """Return `graph` as text: the gloss, then each node's text, role and outgoing edges.

    `explain` adds each node's rule.
    """
    texts = [escape_controls(node.text) for node in graph.nodes]
    edge_labels = defaultdict(list, {graph.root: ["root"]})
    for source, target, relation in graph.edges:
        edge_labels[source].append(f"{escape_controls(relation)} → {_truncate_text(texts[target])}")
    columns = [texts, [escape_controls(node.role) for node in graph.nodes]]
    if explain:
        columns.append([f"rule {escape_controls(node.rule)}" for node in graph.nodes])
    rows = [escape_controls(graph.gloss)]
    for index, cells in enumerate(zip(*map(_pad_cells, columns), strict=True)):
        branch = "└─" if index == len(texts) - 1 else "├─"
        rows.append(f"{branch} {'  '.join(cells)}  {', '.join(edge_labels[index])}".rstrip())
    return "\n".join(rows)


def render_svg(graphs: Sequence[GraphStructure], explain: bool = False) -> str:
    """Return one SVG document with `graphs` stacked vertically. `explain` adds each node's rule.

    Nodes are in source order, with the edges above them.
    """
    if (node_count := sum(len(graph.nodes) for graph in graphs)) > MAX_SVG_NODES:
        raise GigrError(
            f"an SVG drawing supports at most {MAX_SVG_NODES:,} nodes, got {node_count:,}; "
            "draw fewer glosses"
        )
    groups, width, height = [], 0.0, 0.0
    for graph in graphs:
        elements, graph_width, graph_height = _render_graph(graph, explain)
        groups.append(f'<g transform="translate(0 {height:.0f})">\n{elements}\n</g>\n')
        width, height = max(width, graph_width), height + graph_height
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0f} {height:.0f}" '
        f'role="img" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">\n'
        f"<title>{_escape_xml(' '.join(graph.gloss for graph in graphs))}</title>\n"
        f'<rect {size} fill="white"/>\n{"".join(groups)}</svg>\n'
    )


def _render_graph(graph: GraphStructure, explain: bool) -> tuple[str, float, float]:
    """Return the SVG elements, width and height of `graph`."""
    captions = [[node.role, f"rule {node.rule}"][: 1 + explain] for node in graph.nodes]
    # The minimum node width ensures that an edge label fits between two adjacent nodes.
    label_widths = (_get_pixel_width(edge.relation, _LABEL_FONT_SIZE) for edge in graph.edges)
    min_width = max(label_widths, default=0) + 16
    widths = [
        max(
            min_width,
            _get_pixel_width(node.text, _NODE_FONT_SIZE) + 20,
            *(_get_pixel_width(line, _LABEL_FONT_SIZE) + 20 for line in caption),
        )
        for node, caption in zip(graph.nodes, captions, strict=True)
    ]
    x_offsets = list(accumulate((width + _NODE_GAP for width in widths), initial=float(_MARGIN)))
    levels = _assign_edge_levels(graph.edges)
    top, height = _MARGIN + 24 + _LEVEL_HEIGHT * max(levels, default=0), _NODE_HEIGHT + 14 * explain
    elements = [
        _render_label(graph.gloss, _MARGIN, _MARGIN + 10, _NODE_FONT_SIZE, _PRIMARY_COLOR, "start")
    ]
    for index, node in enumerate(graph.nodes):
        center_x = x_offsets[index] + widths[index] / 2
        elements.append(
            f'<rect x="{x_offsets[index]:.1f}" y="{top}" width="{widths[index]:.1f}" '
            f'height="{height}" rx="7" fill="{_FILL_BY_ROLE.get(node.role, _DEFAULT_FILL)}" '
            f'stroke="{_PRIMARY_COLOR}" stroke-width="{2.5 if index == graph.root else 0.6}"/>'
        )
        elements.append(
            _render_label(node.text, center_x, top + 20, _NODE_FONT_SIZE, _PRIMARY_COLOR)
        )
        for row, line in enumerate(captions[index]):
            y = top + 37 + 14 * row
            elements.append(_render_label(line, center_x, y, _LABEL_FONT_SIZE, _SECONDARY_COLOR))
    elements.extend(_render_edges(graph.edges, levels, x_offsets, top))
    right = max(x_offsets[-1] - _NODE_GAP, _MARGIN + _get_pixel_width(graph.gloss, _NODE_FONT_SIZE))
    return "\n".join(elements), right + _MARGIN, top + height + _MARGIN


def _assign_edge_levels(edges: Sequence[Edge]) -> list[int]:
    """Return a vertical level for each of `edges`, above all shorter edges that it overlaps."""
    levels, max_level_by_gap = [0] * len(edges), defaultdict[int, int](int)
    for index in sorted(range(len(edges)), key=lambda i: abs(edges[i].source - edges[i].target)):
        gaps = range(*sorted(edges[index][:2]))
        levels[index] = 1 + max(max_level_by_gap[gap] for gap in gaps)
        max_level_by_gap.update(dict.fromkeys(gaps, levels[index]))
    return levels


def _render_edges(
    edges: Sequence[Edge], levels: list[int], x_offsets: list[float], top: int
) -> Iterator[str]:
    """Yield an arrow and a label for each of `edges`. `top` is the y coordinate of the nodes."""
    # The endpoint of the highest level is nearest the node's center, so nested edges never cross.
    endpoints_by_node = defaultdict(list)
    for index, (source, target, _) in enumerate(edges):
        for node, neighbor in ((source, target), (target, source)):
            signed_level = levels[index] * (-1 if neighbor > node else 1)
            endpoints_by_node[node].append((neighbor > node, signed_level, index))
    endpoint_x = {}
    for node, endpoints in endpoints_by_node.items():
        width = x_offsets[node + 1] - x_offsets[node] - _NODE_GAP
        spacing = min(12, (width - 12) / len(endpoints))
        for rank, (*_, index) in enumerate(sorted(endpoints)):
            endpoint_x[node, index] = (
                x_offsets[node] + width / 2 + spacing * (rank - (len(endpoints) - 1) / 2)
            )
    for index, (source, target, relation) in enumerate(edges):
        start, end = endpoint_x[source, index], endpoint_x[target, index]
        y = top - _LEVEL_HEIGHT * levels[index] + 6
        yield (
            f'<path d="M{start:.1f} {top}V{y}H{end:.1f}V{top - 8}" fill="none" '
            f'stroke="{_SECONDARY_COLOR}"/>'
            f'<path d="M{end:.1f} {top - 1}l-3.5 -8h7z" fill="{_SECONDARY_COLOR}"/>'
        )
        yield _render_label(relation, (start + end) / 2, y - 4, _LABEL_FONT_SIZE, _SECONDARY_COLOR)


def _render_label(
    text: str, x: float, y: float, font_size: int, fill: str, anchor: str = "middle"
) -> str:
    position = f'x="{x:.1f}" y="{y}" text-anchor="{anchor}"'
    return f'<text {position} font-size="{font_size}" fill="{fill}">{_escape_xml(text)}</text>'


def _escape_xml(text: str) -> str:
    return html.escape(escape_controls(text))


def _get_display_width(text: str) -> int:
    """Return the width of `text` in terminal columns."""
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    combining_count = sum(unicodedata.combining(character) > 0 for character in text)
    return len(text) + wide_count - combining_count


def _get_pixel_width(text: str, font_size: int) -> float:
    return _get_display_width(escape_controls(text)) * font_size * _CHARACTER_WIDTH_RATIO


def _pad_cells(cells: list[str]) -> list[str]:
    """Pad `cells` to a common width, capped at `_MAX_CELL_WIDTH` to avoid quadratic output size."""
    widths = [_get_display_width(cell) for cell in cells]
    column_width = min(max(widths), _MAX_CELL_WIDTH)
    return [cell + " " * (column_width - width) for cell, width in zip(cells, widths, strict=True)]


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_CELL_WIDTH else text[: _MAX_CELL_WIDTH - 1] + "…"
