"""The request handlers of the API."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from gigr.parsing import parse_batch
from gigr.parsing.drawing import MAX_SVG_NODES
from gigr.serving import limits, responses
from gigr.serving.batching import Batcher
from gigr.serving.cost import estimate_caption_cost, estimate_translation_cost
from gigr.serving.languages import LanguagePair
from gigr.serving.requests import CaptionQuery, ParseQuery, TranslateQuery, read_query
from gigr.text.clip import Clip
from gigr.text.length_limit import MAX_CHARACTERS, get_length_error
from gigr.translation.results import Result
from gigr.translation.source_nbest import Line, convert_to_clip
from gigr.translation.stream import Caption
from gigr.translation.translator import Translator

type TranslateFunction = Callable[[list[Clip], int], list[Result]]
"""Takes the clips and the n-best size, and returns one result per clip."""


@dataclass(frozen=True)
class _TranslationTask:
    """A `Batcher` task that compares by value, so that requests with equal `nbest` are batched."""

    translate_clips: TranslateFunction
    nbest: int

    def __call__(self, clips: list[Clip]) -> list[Result]:
        return self.translate_clips(clips, self.nbest)


class Api:
    """The handlers for `translator`, which translates `languages` by calling `translate_clips`."""

    def __init__(
        self, translator: Translator, translate_clips: TranslateFunction, languages: LanguagePair
    ) -> None:
        self._translator = translator
        self._translate_clips = translate_clips
        self._languages = languages
        self._scheme = translator.models[0].spec.scheme
        self._batcher = Batcher()

    async def handle_translate(self, request: Request) -> Response:
        """Return the translation of each text in the `/translate` `request`."""
        query = await read_query(request, TranslateQuery)
        self._languages.validate_codes(query.source, query.target)
        clips = self._prepare_clips(query.lines)
        task = _TranslationTask(self._translate_clips, 1 + query.alternatives)
        costs = [estimate_translation_cost(clip, task.nbest) for clip in clips]
        future = self._batcher.submit_job(task, clips, costs)
        results = iter(await _await_unless_disconnected(request, future))
        results = map(responses.escape_html, results) if query.format == "html" else results
        results_by_text = [list(islice(results, len(lines))) for lines in query.lines_by_text]
        field_builders: dict[str, Callable[[list[Result]], Any]] = {
            "translatedText": responses.join_translations,
            "warnings": responses.collect_warnings,
            "confidence": responses.combine_confidences,
            "alignment": responses.merge_alignments,
        }
        if query.has_records:
            field_builders["glosses"] = responses.join_glosses
        if query.alternatives:
            field_builders["alternatives"] = responses.join_alternatives
        if query.source == "auto":
            detected_language = {"confidence": 100.0, "language": self._languages.source}
            field_builders["detectedLanguage"] = lambda _: detected_language
        return JSONResponse(
            {
                name: query.match_input_shape(list(map(build_field, results_by_text)))
                for name, build_field in field_builders.items()
            }
        )

    async def handle_caption(self, request: Request) -> Response:
        """Return the caption of the incomplete gloss line in the `/caption` `request`."""
        query = await read_query(request, CaptionQuery)
        line = self._translator.clean_line(query.q)
        glosses = line.split()
        if len(glosses) > limits.MAX_CAPTION_GLOSSES or len(line) > limits.MAX_CAPTION_CHARACTERS:
            raise HTTPException(
                413,
                f"q exceeds the caption limit of {limits.MAX_CAPTION_GLOSSES} glosses and "
                f"{limits.MAX_CAPTION_CHARACTERS} characters",
            )
        costs = [estimate_caption_cost(glosses)]
        future = self._batcher.submit_job(self._compute_captions, [glosses], costs)
        (caption,) = await _await_unless_disconnected(request, future)
        warnings = [warning._asdict() for warning in caption.warnings]
        return JSONResponse({"text": caption.text, "warnings": warnings})

    async def handle_parse(self, request: Request) -> Response:
        """Return the graph of each gloss in the `/parse` `request`."""
        query = await read_query(request, ParseQuery)
        lines = [clip.glosses for clip in self._prepare_clips(query.lines)]
        batch = parse_batch(lines, self._scheme, threads=1)
        # The limit also bounds how long this handler blocks the event loop.
        if (node_count := len(batch.node_form)) > MAX_SVG_NODES:
            raise HTTPException(
                413, f"q has {node_count:,} components, and the limit is {MAX_SVG_NODES:,}"
            )
        graphs_by_line = (
            [graph.to_dict() | ({"svg": graph.to_svg()} if query.svg else {}) for graph in sentence]
            for sentence in batch
        )
        graphs_by_text = [
            [graph for graphs in islice(graphs_by_line, len(text_lines)) for graph in graphs]
            for text_lines in query.lines_by_text
        ]
        return JSONResponse({"glosses": query.match_input_shape(graphs_by_text)})

    async def handle_languages(self, _: Request) -> Response:
        """Return the source and target languages."""
        return JSONResponse(self._languages.list_languages())

    async def handle_health(self, _: Request) -> Response:
        """Return the state of the queues, with status 503 if one is full or stalled."""
        health = self._batcher.get_health()
        return JSONResponse(health._asdict(), 200 if health.status == "ok" else 503)

    def _compute_captions(self, lines: list[list[str]]) -> list[Caption]:
        """Replay each of `lines` through a new stream. Streams are deterministic."""
        captions = []
        for glosses in lines:
            stream, caption = self._translator.stream(), Caption("", ())
            for gloss in glosses:
                caption = stream.feed(gloss)
            captions.append(caption)
        return captions

    def _prepare_clips(self, lines: list[Line]) -> list[Clip]:
        """Return `lines` as cleaned clips. Reject an overlong line, which would fail its batch."""
        clips = [convert_to_clip(line, line_number) for line_number, line in enumerate(lines, 1)]
        clips = [clip._replace(glosses=self._translator.clean_line(clip.glosses)) for clip in clips]
        for clip in clips:
            if message := get_length_error(clip.glosses):
                raise HTTPException(413, f"line {clip.line_number} {message}")
            if len(clip.signs) > MAX_CHARACTERS:
                raise HTTPException(
                    413,
                    f"line {clip.line_number} has {len(clip.signs):,} signs, and the limit is "
                    f"{MAX_CHARACTERS:,}",
                )
        return clips


async def _await_unless_disconnected[T](request: Request, future: asyncio.Future[T]) -> T:
    """Return the result of `future`, or cancel it if the client of `request` disconnects."""
    # After the body, the only message that a request can receive is `http.disconnect`.
    disconnect = asyncio.ensure_future(request.receive())
    disconnect.add_done_callback(lambda _: future.cancel())
    try:
        return await future
    except asyncio.CancelledError:
        if disconnect.done():
            raise HTTPException(408, "the client disconnected") from None
        raise
    finally:
        disconnect.cancel()
