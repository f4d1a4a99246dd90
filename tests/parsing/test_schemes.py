"""User-defined schemes, and disabling rules and relations."""

import re
from pathlib import Path

import pytest

from gigr.errors import GigrError
from gigr.parsing import SCHEMES, Scheme, load_scheme, parse

RULE_HEADER = 'extends = "generic"\n[[rule]]\nname = "custom"\n'


def parse_roles(gloss, scheme):
    return [node.role for node in parse(gloss, scheme).nodes]


@pytest.mark.parametrize("name", SCHEMES)
def test_scheme_round_trips_through_toml(name):
    scheme = load_scheme(name).without(load_scheme(name).rules[1:2])
    assert "extends" not in scheme.to_toml() and scheme.to_toml().startswith("format = 1")
    assert Scheme.from_toml(scheme.to_toml()) == scheme != load_scheme(name)


def test_file_extends_builtin_scheme_and_is_reloaded_after_change(tmp_path):
    path = tmp_path / "custom.toml"
    path.write_text(
        RULE_HEADER + 'role = "negation"\nwords = ["NIE", "ÜBEL"]', "utf-8-sig", None, "\r\n"
    )
    assert parse_roles("IX-übel-GO", path) == ["reference", "negation", "lexical"]
    assert load_scheme(str(path)).roles == load_scheme("generic").roles
    path.write_text(RULE_HEADER + 'role = "locative"\nwords = ["IX"]')
    assert parse_roles("IX-ÜBEL", path) == ["locative", "lexical"]


def test_rule_with_existing_name_overrides_base_rule():
    scheme = Scheme.from_toml(
        RULE_HEADER.replace("custom", "negation") + 'role="negation"\nwords=["NIE"]'
    )
    assert parse_roles("NIE-NOT", scheme) == ["negation", "lexical"]
    assert scheme.rules == load_scheme("generic").rules


def test_rule_matches_whole_gloss_only_if_alone_is_set():
    rule = RULE_HEADER + 'role = "negation"\nwords = ["PAS"]\nafter = ["lexical"]\n'
    assert parse_roles("PAS", Scheme.from_toml(rule)) == ["lexical"]
    scheme = Scheme.from_toml(rule + "alone = true")
    assert parse("pas", scheme).nodes == (("pas", "negation", "custom"),)
    assert parse_roles("PAS-VOIR-PAS", scheme) == ["lexical", "lexical", "negation"]
    assert parse_roles("PAS", scheme.without("custom")) == ["lexical"]


def test_scheme_does_not_require_base_scheme():
    assert [node.text for node in parse("A--B-C", Scheme.from_toml('separators=["--"]')).nodes] == [
        "A",
        "B-C",
    ]


def test_rule_order_is_preserved_across_multiple_automata():
    substrings = ["CNM", "HKM", "NGM", "LDP", "AIP", "GAD", "DDD", "ANI", "BOB", "EFE"]
    rules = [
        f'[[rule]]\nname="{substring}"\nrole="modifier"\npattern=".*{substring}.*"'
        for substring in substrings
    ]
    scheme = Scheme.from_toml("\n".join(['extends = "generic"', *rules]))
    rule_names = [node.rule for node in parse("IX-ÖCNM-EFEHKMS-EFE-NOT-GO", scheme).nodes]
    assert rule_names == ["reference", "CNM", "HKM", "EFE", "negation", "word"]


def test_documented_example_gives_documented_output():
    documentation = (Path(__file__).parents[2] / "docs" / "schemes.md").read_text("utf-8")
    scheme = Scheme.from_toml(re.search("```toml\n(.*?)```", documentation, re.DOTALL)[1])
    assert parse("IX-1P-JAMAIS-GO@q", scheme).to_text(explain=True) in documentation


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('role = "negaton"\nwords = ["A"]', 'unknown role "negaton"'),
        ('words = ["A"]', "missing field `role`"),
        ('role = "aspect"\nword = ["A"]', "unknown field `word`"),
        ('role = "aspect"\nwords = "A"', "expected a sequence"),
        ('role = "aspect"\nwords = []', "empty list"),
        ('role = "aspect"\nwords = ["A-B"]', "contains a separator"),
        ('role = "aspect"\nwords = ["A B"]', "whitespace"),
        ('role = "aspect"', "expected exactly one of"),
        ('role = "aspect"\nwords = ["A"]\nsuffix = "B"', "expected exactly one of"),
        ('role = "aspect"\nwords = ["A"]\njoiner = "."', "joiner"),
        ('role = "aspect"\nsuffix = "A"\nalone = true', "alone = true requires words"),
        ('role = "aspect"\npattern = "("', "unclosed group"),
        ('role = "aspect"\npattern = "$A"', "anchored"),
        ('role = "aspect"\nsuffix = "A*"', "empty string"),
        ('role = "aspect"\npattern = "[AB]*A[AB]{30}"', "too complex"),
        ('role = "aspect"\ngloss_suffix = "A"\nfirst = true', "no conditions"),
        ('role = "aspect"\nafter = ["verb"]', 'unknown role or rule "verb"'),
        ('role = "aspect"\nfollows = [":"]', 'unknown separator ":"'),
        ('role = "aspect"\ninside = "quotes"', 'unknown span "quotes"'),
        ('role = "aspect"\n[[rule]]\nname = "custom"\nrole = "aspect"', "duplicate rule name"),
    ],
)
def test_invalid_rule_error_names_file_and_rule(tmp_path, body, message):
    (path := tmp_path / "custom.toml").write_text(RULE_HEADER + body)
    with pytest.raises(GigrError, match=f'(?s)custom.toml: rule "custom": .*{message}'):
        load_scheme(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "reads format 1"),
        ('extends = "phoenix"', 'unknown built-in scheme "phoenix"'),
        ('seperators = ["-"]', "unknown field `seperators`"),
        ('separators = [""]', "cannot be empty"),
        ('root = ["verb"]', "root: unknown role or rule"),
        ("\nname = ", "line 2"),
    ],
)
def test_invalid_scheme_is_rejected(text, message):
    with pytest.raises(GigrError, match=message):
        Scheme.from_toml(text)


def test_unknown_name_error_lists_choices():
    with pytest.raises(GigrError, match="generic, paper, asllrp, dgs, auslan, libras"):
        load_scheme("generik")
    for invalid_arguments in ({"rules": ["nope"]}, {"relations": ["nope"]}):
        with pytest.raises(GigrError, match=r'"nope"; choose from .*"agreement"'):
            load_scheme("paper").without(**invalid_arguments)


def test_disabling_rules_and_relations_preserves_ids():
    full_scheme = load_scheme("generic")
    ablated_scheme = full_scheme.without(rules="aspect").without(
        relations=["reference", "rel_agreement"]
    )
    assert (ablated_scheme.rules, ablated_scheme.roles, ablated_scheme.relations) == (
        full_scheme.rules,
        full_scheme.roles,
        full_scheme.relations,
    )
    assert parse("IX-2P-WAKE-UP", ablated_scheme).edges == ((1, 2, "agreement"), (3, 2, "compound"))
