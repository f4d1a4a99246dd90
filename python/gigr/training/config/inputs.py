"""Loads the corpus and the auxiliary inputs that `gigr train` and `gigr.fit` are passed."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gigr.corpus import Corpus, ReadOptions, load_corpus
from gigr.corpus.loading import read_corpus
from gigr.errors import GigrError
from gigr.glossing.glosser import Glosser
from gigr.glossing.tables import read_table_text
from gigr.readers.options import TextOptional
from gigr.training.config.auxiliary_inputs import AuxiliaryInputs, MonolingualInput
from gigr.training.data.rule_glossed_data import build_held_out_corpus, filter_glossable_texts
from gigr.translation.translator import ModelPath


def read_inputs(
    data: Any,
    options: ReadOptions,
    init: ModelPath | None = None,
    teacher: ModelPath | Sequence[ModelPath] | None = None,
    monolingual: MonolingualInput = None,
    glosser: ModelPath | None = None,
) -> tuple[Corpus, AuxiliaryInputs]:
    """Return the corpus in `data`, read with `options`, and the run's auxiliary inputs.

    `init`, `teacher`, `monolingual` and `glosser` are as in `gigr.fit`. With `glosser`, `data` may
    be None or contain only glosses; dev and test are then held out from `monolingual`.
    """
    if glosser is None:
        corpus = load_corpus(data, options)
        return corpus, AuxiliaryInputs.load(corpus, init, teacher, monolingual, options.encoding)
    if monolingual is None:
        raise GigrError("--glosser requires --monolingual, the plain text to gloss")
    glosser_table = read_table_text(glosser)
    pairs = [] if data is None else read_corpus(data, TextOptional(**asdict(options)))[1]
    real_corpus = load_corpus(data, options) if any(pair.text for pair in pairs) else None
    gloss_lines = real_corpus.train.glosses if real_corpus else [pair.gloss for pair in pairs]
    rule_glosser = Glosser(glosser_table, [gloss for line in gloss_lines for gloss in line.split()])
    auxiliary_inputs = AuxiliaryInputs.load(
        real_corpus, init, teacher, monolingual, options.encoding, rule_glosser
    )
    texts = filter_glossable_texts(auxiliary_inputs.monolingual, rule_glosser)
    if real_corpus:
        corpus = real_corpus
    else:
        is_file = isinstance(monolingual, str | os.PathLike)
        corpus_name = Path(str(monolingual)).name if is_file else "text"
        corpus, texts = build_held_out_corpus(texts, rule_glosser, corpus_name)
    return corpus, replace(auxiliary_inputs, monolingual=texts)
