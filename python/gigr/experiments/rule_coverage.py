"""The rule coverage study: the fraction of glosses that a scheme parses. It trains no model."""

from dataclasses import dataclass

from gigr.corpus import Corpus
from gigr.corpus.audit import SplitAudit, audit
from gigr.parsing import load_scheme
from gigr.reports.plots import LinePlot
from gigr.reports.report import Report, Section, format_credits

_MAX_COMPOUND_LENGTH = 5  # The last histogram bin, which also counts longer compounds.


@dataclass(frozen=True)
class SchemeCoverage:
    """The statistics of each of the `splits` under `scheme`."""

    scheme: str
    splits: dict[str, SplitAudit]


def measure_coverage(corpus: Corpus, scheme: str) -> list[SchemeCoverage]:
    """Return the coverage of `corpus` under `scheme` and, if it differs, the scheme `paper`."""
    scheme_names = [scheme] if load_scheme(scheme) == load_scheme("paper") else [scheme, "paper"]
    audits = (audit(corpus, name) for name in scheme_names)
    return [SchemeCoverage(result.scheme, result.splits) for result in audits]


def build_coverage_report(title: str, corpus: Corpus, coverages: list[SchemeCoverage]) -> Report:
    """Return a report of the `coverages` of `corpus`, which the heading calls `title`."""
    preamble = [
        "How many glosses do the rules parse, and how many are compounds?",
        "Percentages are of all gloss tokens. A compound is a gloss that the scheme splits, "
        "and a plain word is one that it does not.",
        *format_credits(corpus.citation, corpus.licence, corpus.caveat),
    ]
    sections = [_build_section(coverage) for coverage in coverages]
    return Report(f"coverage on {title}", preamble, sections)


def _build_section(coverage: SchemeCoverage) -> Section:
    histograms = {name: _bin_compound_lengths(split) for name, split in coverage.splits.items()}
    rows = [
        (
            name,
            f"{split.glosses:,}",
            f"{split.marker_share:.1%}",
            f"{split.coverage_with_plain_words:.1%}",
            f"{split.compound_share:.1%}",
            *(f"{count:,}" for count in histograms[name].values()),
        )
        for name, split in coverage.splits.items()
    ]
    percentages = {
        name: {length: 100 * count / split.glosses for length, count in histograms[name].items()}
        for name, split in coverage.splits.items()
    }
    bin_labels = [f"of {length}" for length in range(2, _MAX_COMPOUND_LENGTH)]
    bin_labels.append(f"of {_MAX_COMPOUND_LENGTH}+")
    return Section(
        f"Scheme {coverage.scheme}",
        "The last columns count the compounds by their number of components.",
        ("split", "glosses", "with a marker", "or a plain word", "compounds", *bin_labels),
        "lnnnn" + "n" * len(bin_labels),
        rows,
        plots=[LinePlot("components", "% of glosses", percentages, "o")],
    )


def _bin_compound_lengths(split: SplitAudit) -> dict[int, int]:
    histogram = dict.fromkeys(range(2, _MAX_COMPOUND_LENGTH + 1), 0)
    for length, count in split.compound_lengths.items():
        histogram[min(length, _MAX_COMPOUND_LENGTH)] += count
    return histogram
