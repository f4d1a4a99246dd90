from xml.etree import ElementTree

import pytest

from gigr.errors import GigrError
from gigr.parsing import parse


def extract_labels(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_text_lists_nodes_roles_and_edges():
    assert str(parse("IX-2P-먹다")).splitlines() == [
        "IX-2P-먹다",
        "├─ IX    reference  reference → 먹다",
        "├─ 2P    agreement  agreement → 먹다, rel_agreement → IX",
        "└─ 먹다  lexical    root",
    ]


def test_svg_labels_every_node_rule_and_edge():
    graph = parse("GO++")
    assert extract_labels(graph._repr_svg_()) == [
        "GO++",
        "GO",
        "lexical",
        "++",
        "aspect",
        "modification",
    ]
    assert "rule final-plus" in extract_labels(graph.to_svg(explain=True))


def test_markup_and_control_characters_are_escaped():
    graph = parse('<script>&"-\x1b[2J\0\uffff')
    assert extract_labels(graph.to_svg())[:2] == [r'<script>&"-\x1b[2J\x00\uffff', '<script>&"']
    assert all(row.isprintable() for row in str(graph).splitlines())


def test_large_gloss_has_linear_text_size_and_no_svg():
    graph = parse("A" * 5000 + "-B" * 5000)
    assert len(str(graph)) < 100 * len(graph.gloss)
    assert graph._repr_svg_() is None
    with pytest.raises(GigrError, match="at most 1,000 nodes"):
        graph.to_svg()
