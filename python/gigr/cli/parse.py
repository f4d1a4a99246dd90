"""`gigr parse`."""

import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gigr.errors import GigrError
from gigr.parsing import Scheme, load_scheme
from gigr.parsing.drawing import MAX_SVG_NODES, render_svg
from gigr.parsing.streaming import Chunk, parse_chunks, write_json_lines, write_parquet
from gigr.readers.clips import read_clips
from gigr.readers.formats import JSON_EXTENSIONS, Format, get_format, is_plain_text
from gigr.readers.options import TextIgnored
from gigr.text.atomic_write import atomic_write
from gigr.text.clip import Clip
from gigr.text.terminal import escape_controls

# Matches the first bytes of the JSON Lines and SVG files that this command writes.
_OUTPUT_SIGNATURE = re.compile(
    rb'$|{("id": "([^"\\]|\\.)*", )?"glosses": \[(\]}\n|{"gloss": )'
    rb'|<svg .* font-family="DejaVu Sans Mono, M'
)
_PARQUET_COLUMNS = (["glosses"], ["id", "glosses"])


def parse(
    *glosses: str,
    input: Path | None = None,
    output: Path | None = None,
    scheme: str = "generic",
    json: bool = False,
    svg: Path | None = None,
    explain: bool = False,
    encoding: str = "utf-8",
    gloss_field: tuple[str, ...] = (),
    text_field: tuple[str, ...] = (),
    nonmanual_field: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    overwrite: bool = False,
) -> None:
    """Parse glosses into graphs, and draw them or save them.

    Parameters
    ----------
    glosses
        Glosses, or quoted sentences. Without them or `--input`, standard input is read.
    input
        A text file of any size with a sentence on each line, a table, a recogniser's output
        or an ELAN file.
    output
        A .jsonl or .parquet file to write, with a row for each sentence.
    scheme
        generic, paper, asllrp, dgs, auslan, libras, or the path of a TOML file.
    json
        Print JSON Lines: a line for each gloss given as an argument, or for each line read.
    svg
        An SVG file to draw the graphs in.
    explain
        Show the rule that assigned each role.
    encoding
        The encoding of the input.
    gloss_field
        The column, key or ELAN tier of the glosses. Repeat it for each hand's tier.
    text_field
        The ELAN tier whose annotations delimit the sentences.
    nonmanual_field
        ELAN tiers of non-manual marks, besides those with standard names. `none` disables all.
    overwrite
        Replace `--output` and `--svg` even if this command did not write them.
    """
    if glosses and input:
        raise GigrError("pass glosses or --input, not both")
    if (text_field and not input) or (gloss_field and glosses):
        raise GigrError("--gloss-field and --text-field select the fields of --input FILE")
    if not glosses and not input and sys.stdin.isatty():
        raise GigrError("pass a gloss, as in `gigr parse IX-2P-WAKE-UP`, or --input FILE")
    _validate_paths(input, output, svg, Path(scheme))

    def may_replace(path: Path) -> bool:
        return overwrite or _is_parse_output(path)

    for path in filter(None, (output, svg)):
        if path.is_file() and not may_replace(path):
            raise GigrError(f"{path} exists, and `gigr parse` did not write it: pass --overwrite")
    loaded_scheme = load_scheme(scheme)
    if glosses:
        clips: Iterable[Clip] = (
            Clip(None, line, line_number) for line_number, line in enumerate(glosses, 1)
        )
    else:
        options = TextIgnored(
            gloss_field, text_field, encoding=encoding, nonmanual_field=nonmanual_field
        )
        clips = _read_input_clips(input, options)
    parsed_chunks = parse_chunks(clips, loaded_scheme)
    chunks = _write_svg(parsed_chunks, svg, explain, may_replace) if svg else parsed_chunks
    if output:
        _write_chunks(chunks, output, explain, loaded_scheme, may_replace)
    elif json and not glosses:
        write_json_lines(chunks, sys.stdout.buffer, explain)
    else:
        _print_chunks(chunks, json, explain)


def _read_input_clips(input: Path | None, options: TextIgnored) -> Iterable[Clip]:
    if not input or is_plain_text(input) or get_format(input) in (Format.CTM, Format.STM):
        return read_clips(input, options.encoding, next(iter(options.gloss_field), None))
    from gigr.corpus.loading import read_corpus  # Lazy: plain text does not use it.

    pairs = read_corpus(input, options)[1]
    has_ids = all(pair.id for pair in pairs)
    return (
        Clip(pair.id if has_ids else None, pair.gloss, line_number)
        for line_number, pair in enumerate(pairs, 1)
    )


def _print_chunks(chunks: Iterable[Chunk], as_json: bool, explain: bool) -> None:
    for batch, ids in chunks:
        for index, sentence in enumerate(batch):
            if ids:
                print(f"{escape_controls(ids[index])}:")
            for graph in sentence:
                if as_json:
                    print(dumps(graph.to_dict(explain), ensure_ascii=False))
                else:
                    print(graph.to_text(explain))


def _validate_paths(
    input: Path | None, output: Path | None, svg: Path | None, scheme: Path
) -> None:
    if input and (not input.exists() or input.is_dir()):
        raise GigrError(f"{input}: no such file")
    for output_path in (path for path in (output, svg) if path and path.exists()):
        if any(
            input_path and input_path.exists() and output_path.samefile(input_path)
            for input_path in (input, scheme)
        ):
            raise GigrError(f"{output_path} is also an input; pass another output path")
    if output and output.suffix.lower() not in (*JSON_EXTENSIONS, ".parquet"):
        raise GigrError(f"{output}: the name of --output must end in .jsonl or .parquet")
    if svg and svg.suffix.lower() != ".svg":
        raise GigrError(f"{svg}: the name of --svg must end in .svg")


def _is_parse_output(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(1000)
    if header.startswith(b"PAR1"):
        from pyarrow.parquet import read_schema  # Imported lazily: parsing does not need it.

        with suppress(ValueError):
            schema = read_schema(path)
            return schema.names in _PARQUET_COLUMNS and "relation" in str(schema.types[-1])
    return _OUTPUT_SIGNATURE.match(header) is not None


def _write_svg(
    chunks: Iterable[Chunk], path: Path, explain: bool, may_replace: Callable[[Path], bool]
) -> list[Chunk]:
    """Draw `chunks` to `path` and return them. Reading stops once `MAX_SVG_NODES` is exceeded."""
    buffered_chunks: list[Chunk] = []
    for chunk in chunks:
        buffered_chunks.append(chunk)
        if sum(len(batch.node_form) for batch, _ in buffered_chunks) > MAX_SVG_NODES:
            break
    graphs = [graph for batch, _ in buffered_chunks for sentence in batch for graph in sentence]
    if not graphs:
        raise GigrError(f"--svg {path}: the input has no gloss to draw")
    with atomic_write(path, may_replace) as file:
        file.write(render_svg(graphs, explain).encode())
    return buffered_chunks


def _write_chunks(
    chunks: Iterable[Chunk],
    path: Path,
    explain: bool,
    scheme: Scheme,
    may_replace: Callable[[Path], bool],
) -> None:
    with atomic_write(path, may_replace) as file:
        if path.suffix.lower() == ".parquet":
            write_parquet(chunks, file, explain, scheme)
        else:
            write_json_lines(chunks, file, explain)
