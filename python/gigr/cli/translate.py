"""`gigr translate`."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Annotated, Any, BinaryIO

from cyclopts import Parameter

from gigr.cli.results import check_overwrite, format_result, log_warnings
from gigr.errors import GigrError
from gigr.readers.clips import read_clips
from gigr.readers.formats import (
    ELAN_EXTENSION,
    JSON_EXTENSIONS,
    get_clip_format,
    get_extension,
    is_plain_text,
)
from gigr.readers.options import TextIgnored
from gigr.serialization.settings import Device
from gigr.text.atomic_write import annotate_write_errors, atomic_write
from gigr.text.clip import Clip
from gigr.text.lines import get_source_name
from gigr.translation.engine import ComputeType
from gigr.translation.results import Result
from gigr.translation.translator import Translator, load

log = logging.getLogger(__name__)


@Parameter(name="*", group="Translating")
@dataclass(frozen=True)
class TranslationOptions:
    """Options for loading models and decoding, which apply to every model.

    Parameters
    ----------
    beam
        The beam size. Default: the model's setting.
    consensus
        Select the hypothesis most similar to the others in the beam (minimum Bayes risk).
        Default: the model's setting.
    batch_size
        The number of sentences per batch.
    device
        The device to run the models on.
    compute_type
        `int8` is faster on a CPU, and `float32` is exact. `auto` selects `int8` where it is fast.
    aliases
        A file of glosses to rename or ignore, in two columns: an input gloss and its replacement.
    """

    beam: int | None = None
    consensus: Annotated[bool | None, Parameter(negative="--no-consensus")] = None
    batch_size: int = 32
    device: Device = "auto"
    compute_type: ComputeType = "auto"
    aliases: Path | None = None

    def load_translator(self, models: Sequence[Path]) -> Translator:
        """Return a translator for the ensemble of the model directories in `models`."""
        return load(models, self.device, self.compute_type, self.aliases)

    @property
    def decoding_kwargs(self) -> dict[str, Any]:
        """The keyword arguments for the translation methods of `Translator`."""
        return {"beam": self.beam, "batch_size": self.batch_size, "consensus": self.consensus}


@Parameter(name="*", group="Reading a table or an ELAN file")
@dataclass(frozen=True)
class FieldOptions:
    """Options that select the glosses and sentence boundaries of an input file.

    Parameters
    ----------
    gloss_field
        The column, key or ELAN tier to translate. Repeat it for each hand's tier.
    text_field
        The tier whose annotations delimit the sentences. Its text is neither read nor changed.
    nonmanual_field
        ELAN tiers of non-manual marks, besides those with standard names. `none` disables all.
    pause
        The seconds without a sign that end a sentence, in ELAN files, CTM and tables of timed
        signs. By default, it adapts to the signer's pace.
    """

    gloss_field: tuple[str, ...] = ()
    text_field: tuple[str, ...] = ()
    nonmanual_field: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ()
    pause: float | None = None


_MAX_QUEUED_CLIPS = 1024
_DEFAULT_OPTIONS, _DEFAULT_FIELD_OPTIONS = TranslationOptions(), FieldOptions()
_TIMED_EXTENSIONS = (ELAN_EXTENSION, ".srt", ".vtt")


def translate(
    *models: Path,
    input: Path | None = None,
    output: Path | None = None,
    overwrite: bool = False,
    nbest: int = 1,
    json: bool = False,
    encoding: str = "utf-8",
    fields: FieldOptions = _DEFAULT_FIELD_OPTIONS,
    options: TranslationOptions = _DEFAULT_OPTIONS,
) -> int:
    """Translate gloss lines or a recogniser's clips, one output line each, or draft ELAN files.

    Parameters
    ----------
    models
        A model directory, or everyday-en. Several form an ensemble.
    input
        Gloss lines, CTM, STM, a CSV or TSV table, JSON, an ELAN file, or a directory of ELAN
        files. Default: standard input. If the input has ids, each output line starts with its id.
    output
        A file to write instead of standard output. For ELAN input, an .eaf file gets the input
        with new tiers, and an .srt or .vtt file gets subtitles. For an input directory, the
        output directory.
    overwrite
        Replace `--output`, or the files in it, if they exist.
    nbest
        The maximum number of translations per line, best first and separated by tabs.
    json
        Write each line as a JSON object, with its id and glosses, each translation's score, the
        warnings, the confidence and the alignment.
    encoding
        The encoding of the input. The output is always UTF-8.
    """
    input_directory = input if input and input.is_dir() else None
    elan_path = (
        input if input and (input_directory or get_extension(input) == ELAN_EXTENSION) else None
    )
    extension = output.suffix.lower() if output else ""
    _validate_input(input, bool(elan_path), fields)
    if input_directory:
        _validate_output_directory(output, input_directory)
    elif output:
        _validate_output_file(output, input, bool(elan_path), overwrite)
    if (input_directory or extension in _TIMED_EXTENSIONS) and (json or nbest != 1):
        raise GigrError(
            f"--output {output} supports only one translation per sentence; omit --json and --nbest"
        )
    as_json = json or extension in JSON_EXTENSIONS
    if gloss_arguments := [
        model for model in models[1:] if " " in str(model) and not model.exists()
    ]:
        raise GigrError(
            f"{gloss_arguments[0]} is not a model directory. Pass glosses on standard input."
        )
    translator = options.load_translator(models)

    def translate_lines(lines: Sequence[str | Clip]) -> list[Result]:
        return translator.results(lines, nbest, **options.decoding_kwargs)

    translate_lines([])  # Validates the options once, before any file is read.
    output_context = (
        atomic_write(output, lambda _: overwrite) if output else nullcontext(sys.stdout.buffer)
    )
    if not elan_path:
        with annotate_write_errors(output or "standard output"), output_context as file:
            return _translate_clips(
                input, encoding, fields, translator, translate_lines, file, as_json
            )
    if translator.settings.reverse:
        raise GigrError(f"{models[0]} is a text-to-gloss model, so it cannot translate {elan_path}")

    # Imported lazily, because clip input does not need the corpus readers.
    from gigr.cli.translate_elan import DraftWriter

    read_options = TextIgnored(
        fields.gloss_field, fields.text_field, nonmanual_field=fields.nonmanual_field
    )
    writer = DraftWriter(translate_lines, read_options, fields.pause)
    if input_directory and output:
        return writer.write_directory(input_directory, output, overwrite)
    with output_context as file:
        if extension in _TIMED_EXTENSIONS:
            return writer.write_document(elan_path, file, extension)
        return writer.write_lines(elan_path, file, as_json)


def _validate_input(input: Path | None, is_elan: bool, fields: FieldOptions) -> None:
    if fields.pause is not None and not fields.pause > 0:
        raise GigrError(f"--pause must be more than 0 seconds, not {fields.pause}")
    if is_elan:
        return
    if input and not input.exists():
        raise GigrError(f"{input}: no such file or directory")
    if fields.nonmanual_field:
        raise GigrError("--nonmanual-field requires an --input in .eaf")
    if fields.text_field or fields.gloss_field[1:]:
        raise GigrError("--text-field and a second --gloss-field require an --input in .eaf")
    try:
        get_clip_format(input)
    except GigrError as error:
        raise GigrError(
            f"{error}. To translate its glosses, run "
            "`gigr inspect FILE --pairs | cut -f 1 | gigr translate MODEL`"
        ) from None


def _validate_output_file(output: Path, input: Path | None, is_elan: bool, overwrite: bool) -> None:
    extension = output.suffix.lower()
    if extension in _TIMED_EXTENSIONS and not is_elan:
        raise GigrError(f"{output} requires sentence timestamps: pass an ELAN file as --input")
    if extension == ".gz" or not (
        is_plain_text(output) or extension in (".tsv", *_TIMED_EXTENSIONS, *JSON_EXTENSIONS)
    ):
        raise GigrError(
            f"{output}: --output must be plain text, .tsv, .jsonl, {', '.join(_TIMED_EXTENSIONS)}"
        )
    # Adding tiers preserves all existing content, so only an .eaf output may replace its input.
    is_input = input and input.exists() and output.is_file() and output.samefile(input)
    if is_input and extension != ELAN_EXTENSION:
        raise GigrError(f"{output} is also the input; pass another --output path")
    check_overwrite(output, overwrite)


def _validate_output_directory(output: Path | None, input: Path) -> None:
    if output and output.is_dir():
        return
    if (
        not output
        or output.exists()
        or output.suffix.lower() in _TIMED_EXTENSIONS + JSON_EXTENSIONS
    ):
        raise GigrError(f"{input} is a directory, so --output must name a directory for its drafts")


def _translate_clips(
    input: Path | None,
    encoding: str,
    fields: FieldOptions,
    translator: Translator,
    translate_lines: Callable[[list[Clip]], list[Result]],
    file: BinaryIO,
    as_json: bool,
) -> int:
    """Write a line to `file` for each clip of `input`. Return 1 if any was skipped, else 0."""
    source, separator, status = get_source_name(input), translator.facts.gloss_separator, 0
    field = next(iter(fields.gloss_field), "text" if translator.settings.reverse else None)

    def skip_invalid_line(message: str) -> str:
        nonlocal status
        status = 1
        log.warning("%s It is not translated.", message)
        return ""

    clip_stream = read_clips(
        input, encoding, field, on_invalid_line=skip_invalid_line, pause=fields.pause
    )
    for clips in _batch_available_clips(clip_stream):
        limited_clips = [clip.enforce_length_limit(source, separator) for clip in clips]
        results = translate_lines(limited_clips)
        for clip, limited_clip, result in zip(clips, limited_clips, results, strict=True):
            if limited_clip != clip:
                status, result = 1, result._replace(confidence=0.0)
            log_warnings(clip.location, result)
            glosses = result.glosses if limited_clip.is_uncertain else clip.glosses
            file.write(format_result(result, as_json, clip.id, glosses=glosses))
        file.flush()
    return status


def _batch_available_clips(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    """Read `clips` in a background thread, and repeatedly yield all that are queued.

    A file is thus translated in large batches, and interactive input without delay.
    """
    queue: Queue[Clip | Exception | None] = Queue(_MAX_QUEUED_CLIPS)

    def enqueue_clips() -> None:
        try:
            for clip in clips:
                queue.put(clip)
        except Exception as error:
            queue.put(error)
        queue.put(None)

    Thread(target=enqueue_clips, daemon=True).start()
    while True:
        items = [queue.get(), *(queue.get() for _ in range(queue.qsize()))]
        yield [item for item in items if isinstance(item, Clip)]
        for item in items:
            if isinstance(item, Exception):
                raise item
        if items[-1] is None:
            return
