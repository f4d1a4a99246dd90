"""Property tests that compare the Rust parser with a reference implementation."""

import re
import tomllib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gigr.parsing import SCHEMES, GlossBatch, load_scheme, parse_batch

# Unicode's White_Space property. Python's \s also matches U+001C to U+001F.
WHITESPACE = r"[^\S\x1c-\x1f]"
AFFIX_KEYS = ("prefix", "suffix", "gloss_prefix", "gloss_suffix")


class ReferenceParser:
    """Implements docs/schemes.md with regular expressions, from a scheme's TOML."""

    def __init__(self, scheme):
        self.spec = spec = tomllib.loads(scheme.to_toml())
        self.rules = [rule for rule in spec["rule"] if rule["name"] not in spec["without_rules"]]
        self.separator = "|".join(map(re.escape, spec["separators"]))
        self.spans = spec.get("span", [])

    def split_glosses(self, line):
        masked_line = line
        for span in (span for span in self.spans if span["spaces"]):
            masked_line = re.sub(
                build_span_pattern(span),
                lambda match: re.sub(WHITESPACE, "_", match[0]),
                masked_line,
            )
        matches = re.finditer(f"(?s:(?!{WHITESPACE}).)+", masked_line)
        return [line[match.start() : match.end()] for match in matches]

    def parse_gloss(self, gloss):
        spec, nodes, edges, root = self.spec, [], [], None
        for part in gloss.split(spec["parts"]["separator"]) if "parts" in spec else [gloss]:
            if part_nodes := self.parse_part(part):
                root = self.add_edges(part_nodes, len(nodes), root, edges)
                nodes += part_nodes
        has_marker = any(node["rule"] != "word" for node in nodes)
        mark_rules = [rule for rule in self.rules if matches_mark(rule, "", gloss)]
        if mark_rules or len(nodes) < 2 or not (has_marker or spec.get("split_unmarked", True)):
            rules = [rule for rule in self.rules if rule.get("alone") and matches_rule(rule, gloss)]
            nodes, root, edges = [build_node(gloss, *(mark_rules or rules)[:1])], 0, []
        edges = [edge for edge in edges if edge[2] not in spec["without_relations"]]
        return {"gloss": gloss, "nodes": nodes, "root": root, "edges": edges}

    def parse_part(self, text):
        text, marks = split_marks(text, self.rules)
        nodes, stem, gloss_suffixes = split_affixes(text, self.rules, "gloss_", 0)
        for component, *context in self.split_components(stem):
            prefixes, stem, suffixes = split_affixes(
                component, self.filter_rules(nodes, *context), "", 1
            )
            nodes += prefixes
            rules = [
                rule for rule in self.filter_rules(nodes, *context) if matches_rule(rule, stem)
            ]
            nodes += [build_node(stem, *rules[:1]), *suffixes]
        return nodes + gloss_suffixes + marks

    def split_components(self, text):
        """Yield each component of `text`, its left and right delimiters, and its span's name."""
        tokens = re.split(
            f"({'|'.join([*map(build_span_pattern, self.spans), self.separator])})", text
        )
        tokens = ["", *tokens, ""]
        for before, component, after in zip(tokens[::2], tokens[1::2], tokens[2::2], strict=False):
            if component:
                yield component, before[-1:], after[:1], None
            for span in (span for span in self.spans if after[:1] == span["open"]):
                inner = re.split(f"({self.separator})|{WHITESPACE}", after[1:-1])
                inner = [span["open"], *(token or "" for token in inner), span["close"]]
                for left, word, right in zip(inner[::2], inner[1::2], inner[2::2], strict=False):
                    if word:
                        yield word, left, right, span["name"]

    def filter_rules(self, nodes, left_delimiter, right_delimiter, span_name):
        return [
            rule
            for rule in self.rules
            if rule.get("inside") == span_name
            and rule.get("first", not nodes) == (not nodes)
            and ("after" not in rule or find_nodes(nodes, *rule["after"]))
            and not find_nodes(nodes, *rule.get("not_after", []))
            and left_delimiter in rule.get("follows", [left_delimiter])
            and right_delimiter in rule.get("precedes", [right_delimiter])
        ]

    def add_edges(self, nodes, offset, gloss_root, edges):
        """Append the edges of one part's `nodes` to `edges`, and return the gloss's root index."""
        spec = self.spec
        excluded = find_nodes(nodes, *spec["never_root"])
        fallbacks = [index for index in range(len(nodes)) if index not in excluded]
        preferred = [index for name in spec["root"] for index in find_nodes(nodes, name)]
        root = offset + (preferred + fallbacks[::-1] + [0])[0]
        for source, node in enumerate(nodes, offset):
            if source != root:
                edges.append([source, root, spec["roles"][node["role"]]])
            elif gloss_root is not None:
                edges.append([source, gloss_root, spec["parts"]["relation"]])
        for link in spec.get("link", []):
            sources, targets = find_nodes(nodes, link["from"]), find_nodes(nodes, link["to"])
            if sources and targets:
                edges.append([offset + sources[0], offset + targets[0], link["relation"]])
        return root if gloss_root is None else gloss_root


def build_span_pattern(span):
    return "{0}[^{1}]*{1}".format(re.escape(span["open"]), re.escape(span["close"]))


def build_node(text, rule=None):
    rule = rule or {"role": "lexical", "name": "word"}
    return {"text": text, "role": rule["role"], "rule": rule["name"]}


def find_nodes(nodes, *names):
    return [
        index for index, node in enumerate(nodes) if node["role"] in names or node["rule"] in names
    ]


def matches_pattern(rule, pattern, text):
    # Unlike the Rust parser, `re.IGNORECASE` matches U+0130 and U+0131 (Turkish) with I.
    text = re.sub("[\u0130\u0131]", "\u00df", text)
    return re.fullmatch(pattern, text, 0 if rule.get("case_sensitive") else re.IGNORECASE)


def matches_rule(rule, text):
    if any(key in rule for key in (*AFFIX_KEYS, "mark")):
        return False
    words = "|".join(map(re.escape, rule.get("words", [])))
    return matches_pattern(rule, words or rule.get("pattern", "(?s).+"), text)


def matches_mark(rule, joiner, text):
    mark = rule.get("mark", "(?!)")
    pattern = rf"{joiner}(?:{mark})|[\[(<](?i:{mark})[\])>]|[\])>]-?(?i:{mark})"
    return matches_pattern(rule, pattern, text)


def split_marks(text, rules):
    """Split `text` by `rules` into its stem and the nodes of its non-manual marks."""
    for rule in (rule for rule in rules if "mark" in rule):
        starts = (start for start in range(len(text)) if matches_mark(rule, "-", text[start:]))
        if (start := next(starts, None)) is not None:
            stem, suffix = text[:start], text[start:]
            if not (suffix[0] == "-" and re.fullmatch(r"(?s:.*-)?[\0-\x7f]", stem)):
                stem, marks = split_marks(stem, [other for other in rules if other != rule])
                return stem, [*marks, build_node(suffix.lstrip("-])>"), rule)]
    return text, []


def split_longest_affix(rule, scope, stem):
    """Split `stem` by `rule` into a list of prefixes, the remainder, and a list of suffixes."""
    joiner = rule.get("joiner", "")
    prefix, suffix = (rule.get(scope + side, "(?!)") for side in ("prefix", "suffix"))
    for length in range(len(stem), 0, -1):
        start, end = stem[:length], stem[-length:]
        if start.endswith(joiner) and matches_pattern(rule, prefix, start.removesuffix(joiner)):
            return [start.removesuffix(joiner)], stem[length:], []
        if end.startswith(joiner) and matches_pattern(rule, suffix, end.removeprefix(joiner)):
            return [], stem[:-length], [end.removeprefix(joiner)]
    return [], stem, []


def split_affixes(stem, rules, scope, min_stem_length):
    """Split `stem` by `rules` into prefix nodes, the remaining stem, and suffix nodes."""
    for rule in (rule for rule in rules if scope + "prefix" in rule or scope + "suffix" in rule):
        prefixes, remainder, suffixes = split_longest_affix(rule, scope, stem)
        if remainder != stem and len(remainder) >= min_stem_length:
            remaining_rules = [other_rule for other_rule in rules if other_rule != rule]
            inner_prefixes, stem, inner_suffixes = split_affixes(
                remainder, remaining_rules, scope, min_stem_length
            )
            prefixes, suffixes = (
                [build_node(text, rule) for text in texts] for texts in (prefixes, suffixes)
            )
            return prefixes + inner_prefixes, stem, inner_suffixes + suffixes
    return [], stem, []


FRAGMENTS_BY_SCHEME = {
    "paper": "IX index 1P 2p UP NOT no LOC - - - + +",
    "generic": "IX X 1P 2p UP neg LOC CL cl: DESC fs PLUSPLUS - - - + ++ (+) she X-left :2sg (2M)",
    "asllrp": 'IX IX- 3p pl- loc: i NOT neu fs DCL (1h) (P) (a-5) alt. # _2 - - : : + / " " “ ”',
    "dgs": "$INDEX $NUM $ KEIN 1 1A 2d * ^ - - : : || |",
    "auslan": "PT: PRO 1 SG FS G: CA DSM NOT 02 ? - : : ^ ( )",
    "libras": "1S 3p NÃO [PONTO] (+) (-) _ _ & & - ^",
}
COMMON_FRAGMENTS = [
    *("[neg] ", "]hs", "-q", "(T) ", "-wh-q ", "<cond> ", "-rhet "),
    "GO",
    "Ö",
    "먹다",
    "A-VERY-LONG-GLOSS",
    " ",
    " ",
    "\t",
    "\u00a0",
    "\u3000",
    "\x1c",
    "\0",
]
ABLATED_SCHEME = load_scheme("generic").without(
    ["reference", "negation", "final-plus"], ["compound"]
)


def build_lines_strategy(name):
    fragments = st.sampled_from(FRAGMENTS_BY_SCHEME[name].split() + COMMON_FRAGMENTS)
    return st.lists(st.lists(fragments, max_size=14).map("".join) | st.text(), max_size=6)


def decode_graphs(batch):
    """Yield each gloss's nodes, root and sorted edges, using only the CSR arrays of `batch`."""
    for gloss_index, (first_node, end_node) in enumerate(pairwise(batch.gloss_ptr)):
        nodes = [
            {
                "text": batch.forms[batch.node_form[node_index]],
                "role": batch.roles[batch.node_role[node_index]],
                "rule": batch.rules[batch.node_rule[node_index]],
            }
            for node_index in range(first_node, end_node)
        ]
        edges = [
            [
                batch.edge_src[edge_index] - first_node,
                node_index - first_node,
                batch.relations[batch.edge_relation[edge_index]],
            ]
            for node_index in range(first_node, end_node)
            for edge_index in range(batch.edge_ptr[node_index], batch.edge_ptr[node_index + 1])
        ]
        text = batch.glosses[batch.gloss_type[gloss_index]]
        root = batch.root[gloss_index] - first_node
        yield {"gloss": text, "nodes": nodes, "root": root, "edges": sorted(edges)}


def assert_matches_reference(lines, scheme):
    reference, batch = ReferenceParser(scheme), parse_batch(lines, scheme)
    expected = [
        [reference.parse_gloss(gloss) for gloss in reference.split_glosses(line)] for line in lines
    ]
    assert [[graph.to_dict(explain=True) for graph in row] for row in batch] == expected
    assert np.diff(batch.sentence_ptr).tolist() == list(map(len, expected))
    expected_graphs = [
        {**graph, "edges": sorted(graph["edges"])} for row in expected for graph in row
    ]
    assert list(decode_graphs(batch)) == expected_graphs
    assert batch.glosses == list(dict.fromkeys(graph["gloss"] for graph in expected_graphs))
    assert batch.forms == list(
        dict.fromkeys(node["text"] for graph in expected_graphs for node in graph["nodes"])
    )
    return batch


@pytest.mark.parametrize(
    "scheme", [*map(load_scheme, SCHEMES), ABLATED_SCHEME], ids=[*SCHEMES, "ablated"]
)
@settings(max_examples=60)
@given(data=st.data())
def test_parser_matches_reference(scheme, data):
    assert_matches_reference(data.draw(build_lines_strategy(scheme.name)), scheme)


@pytest.mark.parametrize("name", SCHEMES)
def test_parser_matches_reference_on_large_input_covering_every_rule(name):
    rng = np.random.default_rng(1)
    fragments = FRAGMENTS_BY_SCHEME[name].split() * 2 + COMMON_FRAGMENTS
    samples = (rng.integers(len(fragments), size=rng.integers(25)) for _ in range(1500))
    batch = assert_matches_reference(
        ["".join(fragments[index] for index in indices) for indices in samples], load_scheme(name)
    )
    assert set(batch.node_rule) == set(range(len(batch.rules)))


@pytest.mark.parametrize("name", SCHEMES)
@settings(max_examples=40)
@given(data=st.data())
def test_arrays_are_well_formed_and_spans_cover_all_text(name, data):
    lines = data.draw(build_lines_strategy(name))
    batch = parse_batch(lines, name)
    for pointers, items in [
        (batch.sentence_ptr, batch.root),
        (batch.gloss_ptr, batch.node_form),
        (batch.edge_ptr, batch.edge_src),
    ]:
        assert pointers[0] == 0 and pointers[-1] == len(items) and (np.diff(pointers) >= 0).all()
    node_gloss = np.repeat(np.arange(len(batch.root)), np.diff(batch.gloss_ptr))
    assert np.array_equal(node_gloss[batch.root], np.arange(len(batch.root)))
    assert np.array_equal(
        node_gloss[batch.edge_src], np.repeat(node_gloss, np.diff(batch.edge_ptr))
    )

    punctuation = {"paper": "-+", "generic": "-+:", "asllrp": '-+:/"“”._', "dgs": "-:|"}
    punctuation |= {"auslan": "-:^()", "libras": "_-^&"}
    for line, node_range in zip(lines, pairwise(batch.gloss_ptr[batch.sentence_ptr]), strict=True):
        offset, uncovered_text = 0, ""
        for node_index in range(*node_range):
            start, end = batch.node_span[node_index]
            assert (
                offset <= start < end
                and line[start:end] == batch.forms[batch.node_form[node_index]]
            )
            offset, uncovered_text = end, uncovered_text + line[offset:start]
        assert set(re.sub(WHITESPACE, "", uncovered_text + line[offset:])) <= set(punctuation[name])


def test_glosses_are_split_exactly_at_unicode_whitespace():
    characters = [chr(code) for code in range(0x3100)] + ["\ufeff", "\U0001f44b"]
    counts = np.diff(parse_batch([f"A{character}B" for character in characters]).sentence_ptr)
    assert counts.tolist() == [
        2 if re.match(WHITESPACE, character) else 1 for character in characters
    ]


@settings(max_examples=40)
@given(build_lines_strategy("generic"), st.data())
def test_take_and_concat_equal_reparsing(assert_batches_equal, lines, data):
    batch = parse_batch(lines)
    rows = data.draw(st.lists(st.integers(-len(lines), len(lines) - 1))) if lines else []
    assert_batches_equal(batch.take(rows), parse_batch([lines[row] for row in rows]))
    row_slice = data.draw(st.slices(len(lines)))
    assert_batches_equal(batch[row_slice], parse_batch(lines[row_slice]))
    assert_batches_equal(
        GlossBatch.concat([batch[row_slice], batch]), parse_batch(lines[row_slice] + lines)
    )
    assert_batches_equal(batch.types, parse_batch(batch.glosses))
