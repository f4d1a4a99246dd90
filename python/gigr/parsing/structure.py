"""Data types for the graph of one gloss."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Node(NamedTuple):
    """A gloss component: its surface `text`, its `role`, and the `rule` that assigned the role."""

    text: str
    role: str
    rule: str


class Edge(NamedTuple):
    """A directed edge labeled `relation`. `source` and `target` are node indices."""

    source: int
    target: int
    relation: str


@dataclass(frozen=True)
class GraphStructure:
    """The `nodes` of `gloss` in source order, the index of its `root`, and its `edges`."""

    gloss: str
    nodes: tuple[Node, ...]
    root: int
    edges: tuple[Edge, ...]

    def to_dict(self, explain: bool = False) -> dict[str, Any]:
        """Return the graph as a JSON-serializable dict. `explain` adds each node's rule."""
        return {
            "gloss": self.gloss,
            "nodes": [
                node._asdict() if explain else {"text": node.text, "role": node.role}
                for node in self.nodes
            ],
            "root": self.root,
            "edges": [list(edge) for edge in self.edges],
        }
