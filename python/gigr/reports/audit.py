"""The report of a corpus audit."""

from collections.abc import Callable, Iterator, Sequence

from gigr.corpus.audit import Audit, CategoryCount, LengthStatistics, SplitAudit
from gigr.reports.plots import LinePlot
from gigr.reports.report import Report, Section, format_credits

# At this expected count, a marker's absence from the other splits is unlikely to be chance.
_MIN_EXPECTED_MARKER_COUNT = 5


def build_audit_report(audit: Audit, max_rows: int) -> Report:
    """Return the report of `audit`, with long tables truncated to `max_rows` rows."""
    preamble = format_credits(audit.citation, audit.licence, audit.caveat)
    sections = list(_build_sections(audit, max_rows))
    return Report(audit.name, preamble, sections, _collect_findings(audit))


def _collect_findings(audit: Audit) -> list[str]:
    findings = []
    for split in audit.splits:
        markers = [
            entry.marker
            for entry in audit.one_split_markers
            if entry.split == split
            and entry.expected >= _MIN_EXPECTED_MARKER_COUNT
            and entry.count > 1
        ]
        if markers:
            # Splits generated from the training split share its annotation conventions.
            generated_splits = {*audit.made_splits}
            is_independent = split not in generated_splits and bool(
                audit.splits.keys() - generated_splits - {split}
            )
            hint = " The splits may have been annotated differently." if is_independent else ""
            findings.append(f"Markers that occur only in {split}: {', '.join(markers[:12])}.{hint}")
    findings += [
        f"Pairs of {leak.split} that also occur in {leak.other}: "
        f"{leak.pairs:,} of {audit.splits[leak.split].pairs:,}."
        for leak in audit.leaks
        if leak.pairs
    ]
    if affixes := [affix.surface_form for affix in audit.unknown_affixes]:
        findings.append(f"Frequent affixes that no rule matches: {', '.join(affixes[:12])}.")
    if typos := [f"{typo.gloss} for {typo.likely}" for typo in audit.slips]:
        suffix = f", and {len(typos) - 5:,} more" if len(typos) > 5 else ""
        findings.append(f"Likely typos: {', '.join(typos[:5])}{suffix}.")
    if audit.best_scheme not in (audit.scheme, "generic"):
        findings.append(f"Of the built-in schemes, {audit.best_scheme} fits best.")
    if untranslated_count := sum(split.untranslated for split in audit.splits.values()):
        findings.append(
            f"Gloss lines with no translation, which training cannot use: {untranslated_count:,}."
        )
    elif len(audit.splits) < 3:
        findings.append("A split is empty, so this corpus cannot be trained on.")
    return findings or ["No pair leaks, and no frequent marker is unknown or limited to one split."]


def _build_sections(audit: Audit, max_rows: int) -> Iterator[Section]:
    yield _build_sizes_section(audit)
    if len(audit.splits) > 1:
        yield _build_markers_section(audit, max_rows)
        yield from _build_leak_sections(audit)
        yield _build_unseen_section(audit, max_rows)
    yield _build_typos_section(audit, max_rows)
    yield Section(
        "Schemes",
        f"Training would select {audit.best_scheme}; this report uses {audit.scheme}. The fit is "
        "the fraction of training glosses that have a parsed marker and no unparsed markup.",
        ("scheme", "fit"),
        "ln",
        [(name, f"{fit:.1%}") for name, fit in audit.scheme_fits.items()],
    )
    yield _build_affixes_section(audit)
    yield _build_counts_section(
        "Kinds of compound", "roles", "compounds", audit.compound_kinds, max_rows
    )
    yield _build_counts_section("Roles", "role", "components", audit.roles, len(audit.roles))
    yield _build_counts_section("Rules", "rule", "components", audit.rules, len(audit.rules))


def _build_sizes_section(audit: Audit) -> Section:
    def format_lengths(lengths: LengthStatistics) -> str:
        return f"{lengths.mean:.1f} / {lengths.longest:,}"

    formatters: dict[str, Callable[[SplitAudit], str]] = {
        "pairs": lambda split: f"{split.pairs:,}",
        "distinct pairs": lambda split: f"{split.distinct_pairs:,}",
        "glosses": lambda split: f"{split.glosses:,}",
        "distinct glosses": lambda split: f"{split.distinct_glosses:,}",
        "glosses per line, mean / max": lambda split: format_lengths(split.glosses_per_line),
        "words per line, mean / max": lambda split: format_lengths(split.words_per_line),
        "compounds": lambda split: f"{split.compound_share:.1%}",
        "rule coverage": lambda split: f"{split.marker_share:.1%}",
        "... counting plain words": lambda split: f"{split.coverage_with_plain_words:.1%}",
    }
    if any(split.ids for split in audit.splits.values()):
        formatters["ids"] = lambda split: f"{split.ids:,}"
    text_lengths = {
        name: split.words_per_line for name, split in audit.splits.items() if not split.untranslated
    }
    gloss_lengths = {name: split.glosses_per_line for name, split in audit.splits.items()}
    plots = [_build_length_plot("glosses", gloss_lengths)]
    if text_lengths:
        plots.append(_build_length_plot("words", text_lengths))
    return Section(
        "Sizes",
        "A compound has several components. Rule coverage is the fraction of glosses with a "
        "marker.",
        ("", *audit.splits),
        "l" + "n" * len(audit.splits),
        [
            (label, *map(formatter, audit.splits.values()))
            for label, formatter in formatters.items()
        ],
        plots=plots,
    )


def _build_length_plot(unit: str, lengths_by_split: dict[str, LengthStatistics]) -> LinePlot:
    percentages = {
        name: {
            length: 100 * count / sum(lengths.histogram)
            for length, count in enumerate(lengths.histogram)
            if length
        }
        for name, lengths in lengths_by_split.items()
    }
    x_label = f"{unit} per line (the last point includes all longer lines)"
    return LinePlot(x_label, "% of lines", percentages)


def _build_markers_section(audit: Audit, max_rows: int) -> Section:
    markers = audit.one_split_markers
    note = "Expected is the count in the other splits at the same relative frequency."
    return Section(
        "Markers in one split only",
        note + _describe_truncation(markers, max_rows) if markers else "None.",
        ("marker", "only in", "count", "expected", "example"),
        "ulnnu",
        [
            (entry.marker, entry.split, f"{entry.count:,}", f"{entry.expected:,.1f}", entry.example)
            for entry in markers[:max_rows]
        ],
    )


def _build_leak_sections(audit: Audit) -> Iterator[Section]:
    yield Section(
        "Leaks between splits",
        "Pairs of one split that match in another: exactly, by gloss line, or by text.",
        ("pairs of", "also in", "exact", "gloss line", "text"),
        "llnnn",
        [
            (leak.split, leak.other, f"{leak.pairs:,}", f"{leak.gloss_lines:,}", f"{leak.texts:,}")
            for leak in audit.leaks
        ],
    )
    rows = [
        (f"{leak.split}, {leak.other}", *pair) for leak in audit.leaks for pair in leak.examples[:2]
    ]
    if rows:
        header = ("in", "glosses", "text")
        yield Section("Pairs that leak", "The most frequent leaked pairs.", header, "luu", rows)


def _build_unseen_section(audit: Audit, max_glosses: int) -> Section:
    return Section(
        "Glosses unseen in training",
        "Known components: the gloss is unseen, but each of its components occurs in training.",
        ("split", "count", "fraction", "known components", "most frequent"),
        "lnnnu",
        [
            (
                name,
                f"{unseen.count:,}",
                f"{unseen.share:.1%}",
                f"{unseen.of_seen_parts:,}",
                " ".join(list(unseen.commonest)[:max_glosses]),
            )
            for name, unseen in audit.unseen.items()
        ],
    )


def _build_typos_section(audit: Audit, max_rows: int) -> Section:
    note = "Rare glosses that differ minimally from a frequent one. Nothing is corrected."
    return Section(
        "Likely typos",
        note + _describe_truncation(audit.slips, max_rows) if audit.slips else "None.",
        ("gloss", "count", "correction", "count", "differs by", "in the line"),
        "ununlu",
        [
            (
                typo.gloss,
                f"{typo.count:,}",
                typo.likely,
                f"{typo.likely_count:,}",
                typo.differs_by,
                typo.example,
            )
            for typo in audit.slips[:max_rows]
        ],
    )


def _build_affixes_section(audit: Audit) -> Section:
    note = "To parse them as markers, save the rules below as a TOML file and pass it to --scheme."
    return Section(
        "Affixes that no rule matches",
        note if audit.unknown_affixes else "None that is frequent.",
        ("affix", "count", "stems", "example"),
        "unnu",
        [
            (affix.surface_form, f"{affix.count:,}", f"{affix.stems:,}", affix.example)
            for affix in audit.unknown_affixes
        ],
        code=audit.suggested_scheme,
    )


def _build_counts_section(
    title: str, label: str, unit: str, categories: list[CategoryCount], max_rows: int
) -> Section:
    total = sum(category.count for category in categories)
    truncation_note = _describe_truncation(categories, max_rows)
    return Section(
        title,
        f"Of {total:,} {unit}, in all splits." + truncation_note if total else "None.",
        (label, "count", "fraction", "example"),
        "lnnu",
        [
            (
                category.name,
                f"{category.count:,}",
                f"{category.count / total:.1%}",
                category.example,
            )
            for category in categories[:max_rows]
        ],
    )


def _describe_truncation(rows: Sequence[object], max_rows: int) -> str:
    if len(rows) > max_rows:
        return f" The first {max_rows} of {len(rows):,}; --json lists all."
    return ""
