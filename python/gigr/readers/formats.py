"""The format of a file, from its extension, and errors for unsupported formats."""

import gzip
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path, PurePath

from gigr.errors import GigrError
from gigr.text.lines import Source


class Format(Enum):
    """An input format. `TEXT` is any unlisted extension, and requires content detection."""

    TEXT = auto()
    CSV = auto()  # Unlike `DELIMITED`, it uses CSV quoting even with a single column.
    DELIMITED = auto()
    EXCEL = auto()
    JSON_LINES = auto()
    JSON = auto()
    ARROW = auto()
    CONLLU = auto()
    ELAN = auto()
    CTM = auto()
    STM = auto()


ELAN_EXTENSION = ".eaf"
JSON_EXTENSIONS = (".jsonl", ".ndjson", ".json")

_TABULAR_FORMATS = {
    ".csv": Format.CSV,
    **dict.fromkeys((".tsv", ".tab", ".psv"), Format.DELIMITED),
    **dict.fromkeys((".xlsx", ".xlsm"), Format.EXCEL),
    **dict.fromkeys(JSON_EXTENSIONS, Format.JSON_LINES),
    ".json": Format.JSON,
    **dict.fromkeys((".parquet", ".arrow"), Format.ARROW),
    ".conllu": Format.CONLLU,
}
_FORMATS = _TABULAR_FORMATS | {ELAN_EXTENSION: Format.ELAN, ".ctm": Format.CTM, ".stm": Format.STM}
CLIP_FORMATS = (
    Format.CTM,
    Format.STM,
    Format.CSV,
    Format.DELIMITED,
    Format.JSON,
    Format.JSON_LINES,
)

_PICKLE_EXTENSIONS = (".pkl", ".pickle", ".pth")
_SUBTITLE_EXTENSIONS = (".srt", ".vtt")
_UNSUPPORTED_SPREADSHEET_EXTENSIONS = (".ods", ".xls")
_OTHER_UNSUPPORTED_EXTENSION = re.compile(
    r"\.(7z|avi|bak|bz2|db|docx?|html|ipynb|jpg|md|mov|mp4|mpg|np[yz]|pdf|pfsx|png|py|rar|sh|tar"
    r"|tgz|wav|xml|xz|ya?ml|zip)"
)
# A declaration, a tag with an attribute, or a lone tag before a nested one. `<unk>` is a gloss.
_XML_START = re.compile(
    r"""\s*(<\?xml|<!DOCTYPE|<!--|<[\w:.-]+\s+[\w:.-]+\s*=\s*["']|<[\w:.-]+>\s*\n[ \t]+<"""
    r"|<[\w:.-]+><[\w:.-]+[ >].*</)"
)


def get_extension(path: PurePath) -> str:
    """Return the lowercase extension of `path` before any .gz: `.csv` for a.CSV and a.csv.gz."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def get_format(path: PurePath) -> Format:
    """Return the format that the extension of `path` indicates."""
    return _FORMATS.get(get_extension(path), Format.TEXT)


def get_clip_format(path: Source) -> Format:
    """Return the format of `path`, or raise `GigrError` if clips cannot be streamed from it."""
    if path is None or is_plain_text(PurePath(path)):
        return Format.TEXT
    if (file_format := get_format(PurePath(path))) not in CLIP_FORMATS:
        extension = get_extension(PurePath(path))
        raise GigrError(
            f"{path}: expected plain lines, CTM, STM, CSV, TSV or JSON, not {extension}"
        )
    return file_format


def is_plain_text(path: PurePath | None) -> bool:
    """Return whether `path` is None or lacks the extension of a table, CTM or ELAN file."""
    return path is None or get_extension(path) not in (
        *_FORMATS,
        *_UNSUPPORTED_SPREADSHEET_EXTENSIONS,
    )


def is_tabular(path: PurePath) -> bool:
    """Return whether the extension of `path` indicates rows or records with named fields."""
    return get_extension(path) in _TABULAR_FORMATS


def is_unsupported(path: PurePath) -> bool:
    """Return whether the extension of `path` indicates a format that has no corpus reader."""
    extension = get_extension(path)
    return (
        extension in _PICKLE_EXTENSIONS + _SUBTITLE_EXTENSIONS + _UNSUPPORTED_SPREADSHEET_EXTENSIONS
        or _OTHER_UNSUPPORTED_EXTENSION.fullmatch(extension) is not None
    )


def reject_unsupported(path: Path) -> None:
    """Raise `GigrError` if `path` is a pickle or has an unsupported extension."""
    reject_pickle(path)
    if get_extension(path) in _SUBTITLE_EXTENSIONS:
        raise GigrError(
            f"{path} contains subtitles, not pairs of glosses and text. Import the gloss and text "
            "subtitles into ELAN as tiers, and pass the .eaf file."
        )
    if is_unsupported(path):
        raise GigrError(
            f"{path}: a corpus must be parallel text, or {', '.join(_TABULAR_FORMATS)} or "
            f"{ELAN_EXTENSION}"
        )


def reject_xml(source: str, lines: Sequence[str]) -> None:
    """Raise `GigrError` if the `lines` of `source` start an XML document."""
    if _XML_START.match("\n".join(line[:1000] for line in lines[:3])):
        raise GigrError(
            f"{source} is XML, not gloss lines. Export its glosses as a table or, if it "
            f"is an ELAN file, pass a path that ends in {ELAN_EXTENSION}."
        )


def reject_pickle(path: Path) -> None:
    """Raise `GigrError` if the extension or the first bytes of `path` indicate a pickle.

    Video translation corpora are distributed as gzipped pickles with arbitrary extensions.
    """
    signature, is_gzipped = b"", False
    if path.is_file():  # Reading from a pipe would consume its first bytes.
        with path.open("rb") as file, suppress(gzip.BadGzipFile, EOFError, zlib.error):
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            signature = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(2)
    if get_extension(path) in _PICKLE_EXTENSIONS or re.match(rb"\x80[\x02-\x05]", signature):
        compression = ", compression='gzip'" if is_gzipped else ""
        raise GigrError(
            f"{path} is a Python pickle. Unpickling can run arbitrary code, so gigr does not load "
            "it. If you trust the file, convert it: "
            f"pandas.DataFrame(pandas.read_pickle({path.name!r}{compression}))"
            "[['gloss', 'text']].to_csv('corpus.csv')"
        )
