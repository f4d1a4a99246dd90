"""A run's inputs other than its corpus: an initial model, teachers, and monolingual text."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from gigr.corpus import Corpus, Split
from gigr.errors import GigrError
from gigr.glossing.glosser import Glosser
from gigr.readers.formats import is_plain_text
from gigr.serialization.model_directory import (
    WEIGHTS_FILE,
    Model,
    compute_file_checksum,
    resolve_model_directory,
)
from gigr.serialization.training_hashes import Hashes, hash_pairs, hash_texts, load_training_hashes
from gigr.text.cleaning import clean_text
from gigr.text.length_limit import MAX_CHARACTERS, get_length_error
from gigr.text.lines import read_lines
from gigr.text.normalization import normalize_to_alphanumeric
from gigr.translation.translator import ModelPath, load_ensemble

log = logging.getLogger(__name__)

type MonolingualInput = str | os.PathLike[str] | Iterable[str | Path] | None
"""A file path, or an iterable in which a `Path` is a file and a `str` is a line."""


@dataclass(frozen=True)
class AuxiliaryInputs:
    """The loaded values of `--init`, `--teacher`, `--monolingual` and `--glosser`."""

    init: Path | None = None
    teachers: Sequence[Path] = ()
    monolingual: Sequence[str] = ()
    models: dict[Path, Model] = field(default_factory=dict)  # For `init` and `teachers`.
    glosser: Glosser | None = None  # Glosses `monolingual` instead of back-translation.

    @classmethod
    def load(
        cls,
        corpus: Corpus | None,
        init: ModelPath | None = None,
        teacher: ModelPath | Sequence[ModelPath] | None = None,
        monolingual: MonolingualInput = None,
        encoding: str = "utf-8",
        glosser: Glosser | None = None,
    ) -> Self:
        """Load the `init` and `teacher` models, and read `monolingual` in `encoding`.

        Monolingual sentences that occur in `corpus` are skipped.
        """
        teacher_paths = [teacher] if isinstance(teacher, str | os.PathLike) else teacher or ()
        teachers = [resolve_model_directory(Path(path)) for path in teacher_paths]
        init_directory = None if init is None else resolve_model_directory(Path(init))
        models = dict(zip(teachers, load_ensemble(teachers), strict=True)) if teachers else {}
        if init_directory:
            models[init_directory] = Model.load(init_directory)
        texts = []
        if monolingual is not None:
            texts = _filter_new_texts(_read_monolingual_lines(monolingual, encoding), corpus)
        return cls(init_directory, teachers, texts, models, glosser)

    @property
    def initial_model(self) -> Model | None:
        """The model of `--init`, if any."""
        return self.models[self.init] if self.init else None

    @property
    def weight_files(self) -> list[Path]:
        """The weights file of each model in `models`."""
        return [directory / WEIGHTS_FILE for directory in self.models]

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 digest of each input that is set, by option name."""
        contents = {
            "init": self.init and compute_file_checksum(self.init / WEIGHTS_FILE),
            "teacher": [
                compute_file_checksum(directory / WEIGHTS_FILE) for directory in self.teachers
            ],
            "monolingual": self.monolingual,
            "glosser": self.glosser and [self.glosser.table, self.glosser.glosses],
        }
        return {
            option: hashlib.sha256(json.dumps(content).encode()).hexdigest()
            for option, content in contents.items()
            if content
        }

    def collect_training_hashes(self, train: Split) -> Hashes | None:
        """Return the hashes of `train`, of `monolingual`, and of the training data of `models`.

        Returns None if a model directory has no training hashes.
        """
        hash_arrays = [hash_pairs(train.normalize_pairs()), hash_texts(self.monolingual)]
        for directory, model in self.models.items():
            if (hashes := load_training_hashes(directory, model.metadata)) is None:
                log.warning(
                    "%s has no training hashes, so its training pairs may overlap dev and test",
                    directory,
                )
                return None
            hash_arrays.append(hashes)
        return np.concatenate(hash_arrays)

    def list_attributions(self) -> list[str]:
        """Describe each input for the model card, without file names, which may identify people."""
        suffix = ", glossed by rules" if self.glosser else ""
        attributions = []
        if self.monolingual:
            attributions.append(f"{len(self.monolingual):,} sentences of plain text{suffix}")
        for model in self.models.values():
            metadata, pretrained = model.metadata, model.spec.pretrained
            corpus_name = metadata.corpus if metadata.has_public_name else "an unnamed corpus"
            licence = f" ({metadata.licence})" if metadata.licence else ""
            attributions.append(f"a model of {corpus_name}{licence}")
            attributions += metadata.also_learned_from
            if pretrained:
                attributions.append(pretrained.origin)
        return list(dict.fromkeys(attributions))


NO_AUXILIARY_INPUTS = AuxiliaryInputs()


def _read_monolingual_lines(
    monolingual: str | os.PathLike[str] | Iterable[str | Path], encoding: str
) -> Iterator[str]:
    items = [Path(monolingual)] if isinstance(monolingual, str | os.PathLike) else monolingual
    for line_or_path in items:
        if isinstance(line_or_path, str):
            yield line_or_path
        elif is_plain_text(line_or_path):
            yield from read_lines(line_or_path, encoding)
        else:
            raise GigrError(
                f"{line_or_path}: --monolingual takes plain text with one sentence per line"
            )


def _filter_new_texts(lines: Iterable[str], corpus: Corpus | None) -> list[str]:
    """Return the distinct `lines` not in `corpus`, ignoring case, spacing and punctuation."""
    skip_reasons = {
        normalize_to_alphanumeric(text): f"are in {split_name}"
        for split_name, split in (corpus.splits.items() if corpus else ())
        for text in split.texts
    }
    new_texts, skip_counts = [], dict.fromkeys(("are in dev", "are in test"), 0)
    for text in filter(None, map(clean_text, lines)):
        key = normalize_to_alphanumeric(text)
        reason = (
            f"have over {MAX_CHARACTERS:,} characters"
            if get_length_error(text)
            else skip_reasons.get(key)
        )
        if reason:
            skip_counts[reason] = skip_counts.get(reason, 0) + 1
        else:
            skip_reasons[key] = "repeat an earlier line"
            new_texts.append(text)
    summary = ", ".join(f"{count:,} that {reason}" for reason, count in skip_counts.items())
    if not new_texts:
        raise GigrError(f"--monolingual has no new sentence: it has {summary}")
    log.info("Monolingual text: %s sentences. Skipped %s.", f"{len(new_texts):,}", summary)
    return new_texts
