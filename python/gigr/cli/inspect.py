"""`gigr inspect`."""

import logging
import sys
from dataclasses import asdict
from json import dumps
from pathlib import Path

from gigr.cli.options import ReadOptionGroup
from gigr.corpus.audit import audit
from gigr.corpus.loading import read_corpus, split_corpus
from gigr.errors import GigrError
from gigr.readers.options import TextOptional
from gigr.readers.pairs import Pair
from gigr.reports.audit import build_audit_report
from gigr.text.atomic_write import atomic_write
from gigr.text.terminal import escape_controls

log = logging.getLogger(__name__)

_DEFAULT_READ_OPTIONS = ReadOptionGroup()


def inspect(
    data: str,
    *,
    scheme: str | None = None,
    json: bool = False,
    html: Path | None = None,
    pairs: bool = False,
    ids: bool = False,
    read_options: ReadOptionGroup = _DEFAULT_READ_OPTIONS,
) -> None:
    """Report corpus statistics, and problems that would bias a model or its scores.

    Parameters
    ----------
    data
        A file, a directory, or one of synthetic, phoenix14t, phoenix14t-complex, aslg-pc12
        and aslg-pc12-yin. It may contain glosses without translations, such as recogniser output.
    scheme
        A built-in scheme or a TOML file. Default: the scheme that training would select.
    json
        Print JSON instead of tables.
    html
        Also write the report to this HTML file.
    pairs
        Print only the pairs as they were read: gloss line, tab, text.
    ids
        With `--pairs`, append a tab and each pair's id. Always enabled for untranslated glosses.
    """
    if pairs and (json or html):
        raise GigrError("--pairs prints only the pairs; omit --json and --html")
    if ids and not pairs:
        raise GigrError("--ids requires --pairs")
    # HTML is not a corpus format, so this check also prevents overwriting the input.
    if html and html.is_file() and html.resolve().suffix.lower() not in (".html", ".htm"):
        raise GigrError(
            f"--html {html} exists and is not an HTML file. Pass a path that ends in .html."
        )
    corpus, corpus_pairs = read_corpus(data, TextOptional(**asdict(read_options)))
    if pairs:
        _print_pairs(corpus_pairs, ids)
        return
    if not any(pair.gloss for pair in corpus_pairs):
        raise GigrError(f"{data} has no glosses: all its clips are empty")
    corpus_audit = audit(split_corpus(corpus, corpus_pairs, read_options), scheme)
    if html:
        with atomic_write(html) as file:
            file.write(build_audit_report(corpus_audit, max_rows=30).render_html().encode())
        log.info(f"Wrote {html}")
    if json:
        print(dumps(asdict(corpus_audit), ensure_ascii=False, indent=2))
    else:
        build_audit_report(corpus_audit, max_rows=12).print()


def _print_pairs(pairs: list[Pair], include_ids: bool) -> None:
    if include_ids or all(pair.id and not pair.text for pair in pairs):
        sys.stdout.writelines(
            f"{pair.gloss}\t{pair.text}\t{escape_controls(pair.id or '')}\n" for pair in pairs
        )
    else:
        sys.stdout.writelines(f"{pair.gloss}\t{pair.text}\n" for pair in pairs)
