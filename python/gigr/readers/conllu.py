"""CoNLL-U treebanks."""

from itertools import groupby
from pathlib import Path

from gigr.errors import GigrError
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair
from gigr.readers.records import convert_records_to_table
from gigr.readers.tables.conversion import convert_table_to_pairs
from gigr.text.field_names import tokenize_name
from gigr.text.lines import read_lines

_COLUMN_COUNT = 10


def read_conllu(path: Path, options: ReadOptions) -> list[Pair]:
    """Return the pairs in `path`, with the fields that `options` select.

    A sentence's word forms are its glosses, and its comments, such as `text_en`, are its fields.
    """
    numbered_lines = enumerate(read_lines(path, options.encoding), 1)
    line_groups = groupby(numbered_lines, lambda numbered_line: bool(numbered_line[1].strip()))
    blocks = (list(lines) for has_content, lines in line_groups if has_content)
    records = ((block[0][0], _parse_sentence(path, block)) for block in blocks)
    return convert_table_to_pairs(
        convert_records_to_table(str(path), "line", records, options), options
    )


def _parse_sentence(path: Path, numbered_lines: list[tuple[int, str]]) -> dict[str, str]:
    comments, forms = {}, []
    for line_number, line in numbered_lines:
        if line.startswith("#"):
            name, _, value = line[1:].partition("=")
            comments[name.strip()] = value
        elif len(cells := line.split("\t")) != _COLUMN_COUNT:
            raise GigrError(
                f"{path}, line {line_number}: a CoNLL-U row must have {_COLUMN_COUNT} "
                f"tab-separated cells, not {len(cells)}"
            )
        elif cells[0].isdecimal():  # Skip multiword tokens (1-2) and empty nodes (1.1).
            forms.append(cells[1].replace(" ", "_"))
    # In a sign-language treebank, the comment `text` repeats the glosses.
    if tokenize_name(comments.get("text", "")) == tokenize_name(" ".join(forms)):
        comments.pop("text", None)
    return {"gloss": " ".join(forms)} | comments
