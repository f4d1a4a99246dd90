"""`gigr evaluate`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from gigr.cli.options import ReadOptionGroup
from gigr.cli.translate import TranslationOptions
from gigr.corpus import ReadOptions, load_corpus
from gigr.errors import GigrError
from gigr.evaluation import System, choose_tokenizer, compare
from gigr.evaluation.files import (
    References,
    read_hypotheses,
    read_recognised_clips,
    read_references,
)
from gigr.evaluation.model_evaluation import CorpusEvaluator
from gigr.evaluation.sentence_scores import (
    rank_sentences,
    validate_output_path,
    write_sentence_scores,
)
from gigr.reports.scores import Format, print_comparison
from gigr.serialization.metadata import Metadata
from gigr.translation.translator import Translator

log = logging.getLogger(__name__)

Paths = Annotated[tuple[Path, ...], Parameter(consume_multiple=True)]

_DEFAULT_READ_OPTIONS, _DEFAULT_TRANSLATION_OPTIONS = ReadOptionGroup(), TranslationOptions()


def evaluate(
    *models: Path,
    data: str | None = None,
    split: Literal["dev", "test"] = "test",
    recognised: Path | None = None,
    noise: float = 0.0,
    against: Paths = (),
    hyp: Paths = (),
    hyp_encoding: str = "utf-8",
    ref: Path | None = None,
    tokenize: str | None = None,
    final_period: bool = False,
    lowercase: bool = False,
    sentences: Path | None = None,
    checks: bool = False,
    json: bool = False,
    format: Format = "text",
    translation_options: TranslationOptions = _DEFAULT_TRANSLATION_OPTIONS,
    read_options: ReadOptionGroup = _DEFAULT_READ_OPTIONS,
) -> None:
    """Score models on a corpus, or score hypothesis files, and compare each with the first.

    Parameters
    ----------
    models
        A model directory, or everyday-en. Several form an ensemble. A `--reverse` model is
        scored against the glosses.
    data
        The corpus to score on: a name (`synthetic` is the bundled one), a file or a directory.
        Its baselines are also scored.
    split
        The split of the corpus to score on.
    recognised
        A sign recogniser's output for the split: CTM, a table, JSON Lines or plain lines. Its WER
        is reported, and the models are scored on both the recognised and the gold glosses.
    noise
        The probability, from 0 to 1, of a deletion, substitution or insertion at each gloss.
    against
        Other model directories, each scored as a separate system.
    hyp
        Hypothesis files, each scored as a separate system, and matched to the references by id
        or by line.
    hyp_encoding
        The encoding of `--hyp` and `--recognised`. `--encoding` applies to the corpus or the
        references.
    ref
        A reference file for `--hyp`, instead of a corpus.
    tokenize
        The sacreBLEU tokenizer: 13a, intl, zh, char or none. Default: the corpus's, else
        detected from the script.
    final_period
        Append ` .` to each hypothesis and reference that has no final punctuation, as some papers
        do for PHOENIX-2014T.
    lowercase
        Ignore letter case in all scores, as sacreBLEU's option of that name does.
    sentences
        Also write sentence-level scores, in ascending order, to this .csv or .jsonl file.
    checks
        Instead of scoring, check that the model preserves negations, names and numbers, and does
        not repeat itself, on lines generated from the corpus's glosses.
    json
        Print JSON instead of tables.
    format
        Print the tables as terminal text, Markdown or LaTeX, or as one CSV table.
    """
    if format != "text" and (json or checks):
        raise GigrError(
            f"--format {format} applies only to score tables, so omit --json and --checks"
        )
    if recognised and (data is None or noise):
        raise GigrError(
            "--recognised requires the gold glosses of --data, and cannot be combined with --noise"
        )
    if checks:
        if against or hyp or ref or recognised or noise or final_period or lowercase or sentences:
            raise GigrError(
                "--checks computes no scores, so it cannot be combined with --against, --hyp, "
                "--ref, --recognised, --noise, --final-period, --lowercase or --sentences"
            )
        return _run_challenge_sets(models, data, json, translation_options, read_options)
    if sentences:
        validate_output_path(sentences)
    ensembles = ([models] if models else []) + [(directory,) for directory in against]
    if data is not None and ref is None:
        translators = {
            ensemble: translation_options.load_translator(ensemble) for ensemble in ensembles
        }
        is_reverse = _is_text_to_gloss(translators)
        forward_options = {
            "--noise": noise,
            "--final-period": final_period,
            "--recognised": recognised,
        }
        if is_reverse and (option := next(filter(forward_options.get, forward_options), None)):
            raise GigrError(f"{option} is for gloss-to-text models, not text-to-gloss models")
        evaluator = CorpusEvaluator(
            data, read_options, split, _collect_metadata(translators), is_reverse
        )
        if evaluator.corpus.caveat:
            log.info(evaluator.corpus.caveat)
        references = References(evaluator.name, evaluator.pairs.texts, evaluator.pairs.ids)
        tokenize = choose_tokenizer(tokenize, evaluator.corpus.tokenize, references.texts)
        # Files are read first, so that an invalid file fails before any translation runs.
        hypothesis_systems = _read_systems(hyp, hyp_encoding, references)
        clips = read_recognised_clips(recognised, hyp_encoding, references) if recognised else None
        lines, systems = evaluator.get_source_lines(noise), []
        decoding_kwargs = translation_options.decoding_kwargs
        for ensemble in ensembles:
            name, translator = " + ".join(map(str, ensemble)), translators[ensemble]
            if clips:
                systems += evaluator.translate_recognised_clips(
                    name, translator, clips, str(recognised), **decoding_kwargs
                )
            else:
                systems.append(
                    evaluator.translate_lines(name, translator, lines, **decoding_kwargs)
                )
        systems += hypothesis_systems
        if clips:
            baselines = evaluator.build_recogniser_baselines(clips, tokenize)
        else:
            baselines = evaluator.build_baselines(lines, tokenize)
        sources, unseen_indices = lines, evaluator.find_unseen_indices()
    elif data is None and ref is not None and hyp and not ensembles and not noise:
        references = read_references(ref, read_options.encoding)
        systems = _read_systems(hyp, hyp_encoding, references)
        tokenize = choose_tokenizer(tokenize, None, references.texts)
        baselines, sources, unseen_indices = [], None, None
    else:
        raise GigrError(
            "pass either MODEL --data DATA (`synthetic` is the bundled corpus), "
            "or --hyp FILE with one of --ref FILE and --data DATA"
        )
    texts = references.texts
    comparison = compare(
        systems + baselines, texts, tokenize, unseen_indices, final_period, sources, lowercase
    )
    if sentences:
        rows = rank_sentences(
            systems or baselines, texts, tokenize, sources, final_period, lowercase
        )
        write_sentence_scores(sentences, rows)
    if json:
        print(dumps(asdict(comparison), indent=2))
    else:
        print_comparison(comparison, format)


def _collect_metadata(translators: Mapping[tuple[Path, ...], Translator]) -> dict[Path, Metadata]:
    return {
        directory: model.metadata
        for ensemble, translator in translators.items()
        for directory, model in zip(ensemble, translator.models, strict=True)
    }


def _is_text_to_gloss(translators: Mapping[tuple[Path, ...], Translator]) -> bool:
    """Return whether `translators` are reverse models. Raise `GigrError` if directions differ."""
    directory_by_direction = {
        translator.settings.reverse: ensemble[0] for ensemble, translator in translators.items()
    }
    if len(directory_by_direction) > 1:
        raise GigrError(
            f"{directory_by_direction[False]} translates glosses into text, "
            f"and {directory_by_direction[True]} text into glosses: evaluate them separately"
        )
    return True in directory_by_direction


def _run_challenge_sets(
    models: Sequence[Path],
    data: str | None,
    as_json: bool,
    translation_options: TranslationOptions,
    read_options: ReadOptions,
) -> None:
    if data is None:
        raise GigrError("--checks requires MODEL --data DATA")
    translator = translation_options.load_translator(models)
    if translator.settings.reverse:
        raise GigrError("--checks is for gloss-to-text models, not text-to-gloss models")
    # Imported lazily, because it imports torch.
    from gigr.evaluation.challenge_sets import ChallengeSuite, build_challenge_report

    results = ChallengeSuite(load_corpus(data, read_options)).evaluate_model(
        translator, translation_options.beam, translation_options.consensus
    )
    if as_json:
        print(dumps({"checks": list(map(asdict, results))}, ensure_ascii=False, indent=2))
    else:
        build_challenge_report(results).print()


def _read_systems(paths: Sequence[Path], encoding: str, references: References) -> list[System]:
    return [System(str(path), read_hypotheses(path, encoding, references)) for path in paths]
