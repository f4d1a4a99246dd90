"""SVG plots for HTML reports. Matplotlib is slow to import, so it is imported on first use."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from gigr.text.terminal import escape_controls

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FOREGROUND_COLOR = "#808080"  # Visible on both light and dark backgrounds.
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), _FOREGROUND_COLOR),
    **dict.fromkeys(("xtick.color", "ytick.color"), _FOREGROUND_COLOR),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gigr",  # Makes the SVG output deterministic.
}


@dataclass(frozen=True)
class LinePlot:
    """A plot of named `curves`, each a mapping from integer x values to y values."""

    x_label: str
    y_label: str
    curves: Mapping[str, Mapping[int, float]]
    marker: str = ""

    def draw_on_axes(self, axes: Axes) -> None:
        """Draw the curves and their legend on `axes`."""
        for name, points in self.curves.items():
            axes.plot(list(points), list(points.values()), marker=self.marker)
            # The legend omits labels that start with `_`, hence the leading space.
            axes.lines[-1].set_label(f" {escape_controls(name)}")
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.legend()


@dataclass(frozen=True)
class DotPlot:
    """A plot with one row per key of `values`: a dot for each value, and a bar for the mean."""

    x_label: str
    values: Mapping[str, Sequence[float]]

    def draw_on_axes(self, axes: Axes) -> None:
        """Draw the rows on `axes`, and resize the figure to fit them."""
        for row_index, values in enumerate(self.values.values()):
            axes.plot(values, [row_index] * len(values), "o-", color="C0", alpha=0.6)
            axes.plot(fmean(values), row_index, "|", color="C1", markersize=16, markeredgewidth=2.5)
        row_count = len(self.values)
        axes.set_yticks(range(row_count), map(escape_controls, self.values))
        axes.set(xlabel=self.x_label, ylim=(row_count - 0.5, -0.5))
        figure = axes.get_figure(root=True)
        figure.set_figheight(0.7 + 0.35 * row_count)  # type: ignore[union-attr]


type Plot = LinePlot | DotPlot


def render_svg(plot: Plot) -> str:
    """Return `plot` as an `<svg>` element, with labels as escaped text."""
    from matplotlib import style
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser renders text with its own fonts.
        figure = Figure((7, 2.6))
        plot.draw_on_axes(figure.subplots())
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(
            buffer, format="svg", transparent=True, bbox_inches="tight", metadata=metadata
        )
    document = buffer.getvalue()
    return document[document.index("<svg") :]
