"""The graph of one gloss."""

from gigr.parsing.drawing import MAX_SVG_NODES, render_svg, render_text
from gigr.parsing.scheme import Scheme
from gigr.parsing.structure import Edge, GraphStructure, Node


class GlossGraph(GraphStructure):
    """A gloss's components in source order and their edges, with text and SVG rendering."""

    def to_text(self, explain: bool = False) -> str:
        """Return the text that `print` shows for the graph. `explain` adds each node's rule."""
        return render_text(self, explain)

    def to_svg(self, explain: bool = False) -> str:
        """Return the SVG that a notebook shows for the graph. `explain` adds each node's rule."""
        return render_svg([self], explain)

    def __str__(self) -> str:
        return self.to_text()

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if len(self.nodes) <= MAX_SVG_NODES else None


def build_graph(scheme: Scheme, gloss: str) -> GlossGraph:
    """Parse `gloss` with `scheme`. The caller must ensure that it is exactly one gloss."""
    nodes, root, edges = scheme._native.parse_gloss(gloss)
    return GlossGraph(gloss, tuple(map(Node._make, nodes)), root, tuple(map(Edge._make, edges)))
