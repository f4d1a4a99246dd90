"""Every output format contains the same scores, and escapes system names."""

import csv
import html
import re

import pytest
from markdown_it import MarkdownIt

from gigr.evaluation import System, compare
from gigr.reports.scores import print_comparison

TEXTS = ["it rains in the north", "the sun shines all day"]
NAME = "=[a](b)|*c*_d_ <i>&amp; `e` ~~f~~ $5% #{\\}^--\n雨"
ESCAPED_NAME = NAME.replace("\n", "\\n")


@pytest.fixture
def render_comparison(capsys):
    def render_comparison(output_format):
        systems = [System(NAME, TEXTS, recognised=["A", "C"]), System("[other", TEXTS)]
        print_comparison(compare(systems, TEXTS, "13a", gold=["A", "B"]), output_format)
        return capsys.readouterr().out

    return render_comparison


@pytest.mark.usefixtures("enable_p_values")
def test_markdown_output_has_scores_and_escaped_name(render_comparison):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(render_comparison("markdown"))
    rows = [
        list(map(html.unescape, re.findall(r"<t[hd][^>]*>([^<]*)</t", row)))
        for row in page.split("<tr>")[1:4]
    ]
    assert [(row[0], row[4], row[7]) for row in rows] == [
        ("", "BLEU-4", "WER"),
        (ESCAPED_NAME, "100.00 ±0.00", "50.00 ±50.00"),
        ("[other", "100.00 ±0.00", ""),
    ]
    assert page.count("<table>") == 3 and f"from {ESCAPED_NAME}, by" in html.unescape(page)
    assert not re.search("<(a|em|i|s)[ >]", page)


def test_latex_output_has_scores_and_escaped_name(render_comparison):
    lines = render_comparison("latex").splitlines()
    assert lines[1] == r"\begin{tabular}{lrrrrrrr}"
    name, *cells = (cell.strip() for cell in lines[5].split(" & "))
    assert name == (
        r"={[}a](b)\textbar{}{*}c{*}\_d\_ \textless{}i\textgreater{}\&amp; \textasciigrave{}e"
        r"\textasciigrave{} \textasciitilde{}\textasciitilde{}f\textasciitilde{}\textasciitilde{} "
        r"\$5\% \#\{\textbackslash{}\}\textasciicircum{}-{}-\textbackslash{}n雨"
    )
    assert cells[-1] == r"50.00 $\pm$50.00 \\" and lines[6].startswith("{[}other")
    assert all(line.startswith(("%", "\\")) or line.endswith("\\\\") for line in lines if line)


@pytest.mark.usefixtures("enable_p_values")
def test_csv_output_has_scores_and_escaped_name(render_comparison):
    first, second = csv.DictReader(
        render_comparison("csv").splitlines(), quoting=csv.QUOTE_NONNUMERIC
    )
    assert (first["system"], first["WER"], first["substitutions"]) == (f"'{ESCAPED_NAME}", 50, 1)
    assert (first["BLEU-4 low"], first["BLEU-4 p"]) == (100, "")
    assert (second["WER"], second["BLEU-4 p"]) == ("", 1)


def test_format_option_selects_csv_and_conflicts_with_json(run_cli, write_lines):
    files = "--hyp", write_lines("hyp", TEXTS), "--ref", write_lines("ref", TEXTS)
    _, stdout, stderr = run_cli("evaluate", *files, "--format", "csv")
    assert len(stdout.splitlines()) == 2 and "|tok:13a|" in stderr
    assert "omit --json" in run_cli("evaluate", *files, "--format", "latex", "--json")[2]
