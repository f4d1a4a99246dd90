"""Loads and saves a model as a directory."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from gigr.errors import GigrError
from gigr.parsing import Scheme, load_scheme
from gigr.serialization.adapter import load_merged_weights
from gigr.serialization.lexicon import OPEN_VOCABULARY, Lexicon
from gigr.serialization.metadata import Metadata
from gigr.serialization.migrations import migrate_lexicon, migrate_notation, serialize_lexicon
from gigr.serialization.model_spec import ModelSpec, PretrainedSpec, check_shapes
from gigr.serialization.settings import SCHEME_FILE, Settings, read_settings
from gigr.serialization.subwords import SubwordTokenizer
from gigr.serialization.weights import (
    QuantizedWeights,
    Weights,
    get_stored_arrays,
    load_weights,
    read_checksums,
    save_weights,
)

_FILE_NAMES = (
    WEIGHTS_FILE := "model.safetensors",
    SETTINGS_FILE := "settings.toml",
    SCHEME_FILE,
    NOTATION_FILE := "notation.toml",
    METADATA_FILE := "facts.json",
    SUBWORDS_FILE := "subwords.json",
    FORMS_FILE := "forms.json",
    BACKBONE_FILE := "backbone.json",
    LEXICON_FILE := "lexicon.json",
    COVERAGE_FILE := "coverage.json",
    BIGRAMS_FILE := "bigrams.json",
)
BUNDLED_MODELS = ("everyday-en",)
_ADAPTER_PREFIX = "adapter-"  # The prefix of an adapter's array names in the weights file.
_REVERSE_PREFIX = "reverse-"  # The prefix of a reverse model's file names and weight names.
MODEL_FILES = (*_FILE_NAMES, *(_REVERSE_PREFIX + name for name in _FILE_NAMES[1:]))


@dataclass(frozen=True)
class Model:
    """The contents of a model directory, converted to the current format."""

    spec: ModelSpec
    metadata: Metadata
    weights: Weights  # Empty during training, and for an adapter that is not merged.
    lexicon: Lexicon = OPEN_VOCABULARY
    reverse: Model | None = None  # The text-to-gloss model for reranking.
    coverage: str | None = None  # The coverage table as JSON, which the engine parses.
    bigrams: str | None = None  # The bigram model as JSON, unparsed because it is rarely used.
    adapter: Weights = field(default_factory=dict)  # Of a LoRA run. `weights` has it merged in.

    @classmethod
    def load(cls, directory: Path, merge_adapter: bool = True) -> Self:
        """Return the model in `directory`, which may also be the name of a bundled model.

        If the directory has only an adapter, `merge_adapter` merges it into its backbone, which is
        downloaded on first use.

        Raises `GigrError` if a file is missing, fails its checksum, or has a newer format.
        """
        if not (directory := resolve_model_directory(directory)).is_dir():
            raise GigrError(
                f"there is no model directory {directory}. "
                f"Bundled models: {', '.join(BUNDLED_MODELS)}."
            )
        for name in (WEIGHTS_FILE, SETTINGS_FILE):
            if not (directory / name).exists():
                raise GigrError(f"{directory} contains no finished gigr model: {name} is missing")
        with wrap_load_errors(directory):
            # Check the format version first: a newer format may use different checksums.
            read_settings(directory / SETTINGS_FILE)
            arrays = dict(load_weights(directory / WEIGHTS_FILE))
            for name, checksum in read_checksums(directory / WEIGHTS_FILE, MODEL_FILES).items():
                if compute_file_checksum(directory / name) != checksum:
                    raise ValueError(
                        f"{name} has been changed, or belongs to another model: "
                        f"its checksum differs from the one in {WEIGHTS_FILE}"
                    )
        reverse_arrays = _pop_prefixed_arrays(arrays, _REVERSE_PREFIX)
        adapter = QuantizedWeights(_pop_prefixed_arrays(arrays, _ADAPTER_PREFIX))
        model = replace(cls.load_without_weights(directory), adapter=adapter)
        if merge_adapter and adapter and not arrays and model.spec.pretrained:
            with wrap_load_errors(directory):
                arrays |= load_merged_weights(adapter, model.spec.pretrained)
        model = model._attach_weights(arrays, directory)
        if not model.metadata.rerank_weight:
            return model
        reverse_model = cls.load_without_weights(directory, _REVERSE_PREFIX)
        return replace(model, reverse=reverse_model._attach_weights(reverse_arrays, directory))

    @property
    def known_forms(self) -> list[str]:
        """The lexicon's forms or, for an open vocabulary, the source tokenizer's whole words."""
        if self.lexicon.is_open_vocabulary:
            return sorted((self.spec.form_tokenizer or self.spec.subwords).get_words())
        return self.lexicon.forms

    def _attach_weights(self, arrays: Weights, directory: Path) -> Self:
        """Return a copy with the weights in `arrays`, after checking them against the spec."""
        spec, weights = self.spec, QuantizedWeights(arrays)
        with wrap_load_errors(directory):
            if spec.pretrained:  # The engine that runs a pretrained backbone checks its shapes.
                spec.check_token_ids(int(spec.pretrained.config["vocab_size"]))
            else:
                check_shapes(weights, spec.iter_builtin_shapes())
                spec.check_token_ids(len(spec.subwords))
        return replace(self, weights=weights)

    @classmethod
    def load_without_weights(cls, directory: Path, prefix: str = "") -> Self:
        """Return the model whose file names in `directory` start with `prefix`, without weights."""
        paths = {name: directory / (prefix + name) for name in _FILE_NAMES}
        with wrap_load_errors(directory):
            settings = Settings.from_mapping(read_settings(paths[SETTINGS_FILE]))
            spec = ModelSpec(
                settings,
                load_scheme(paths[SCHEME_FILE]),
                SubwordTokenizer.load(paths[SUBWORDS_FILE]),
                SubwordTokenizer.load(paths[FORMS_FILE]) if settings.whole_forms else None,
                _read_record(PretrainedSpec, paths[BACKBONE_FILE]) if settings.backbone else None,
                migrate_notation(paths[NOTATION_FILE]),
            )
            lexicon = _read_lexicon(paths[LEXICON_FILE], spec.scheme)
            coverage = paths[COVERAGE_FILE].read_text("utf-8") if settings.coverage else None
            bigrams_path = paths[BIGRAMS_FILE]
            bigrams = bigrams_path.read_text("utf-8") if bigrams_path.exists() else None
            metadata = _read_record(Metadata, paths[METADATA_FILE])
            return cls(spec, metadata, {}, lexicon, None, coverage, bigrams)

    def save(self, directory: Path) -> None:
        """Write the model to `directory`. The weights file stores the other files' checksums."""
        for name, text in (text_files := self._serialize_text_files()).items():
            (directory / name).write_text(text, encoding="utf-8")
        if self.weights or self.adapter:
            checksums = {name: compute_file_checksum(directory / name) for name in text_files}
            weights_by_prefix = {
                "": self.weights,
                _ADAPTER_PREFIX: self.adapter,
                _REVERSE_PREFIX: self.reverse.weights if self.reverse else {},
            }
            arrays = {
                prefix + name: array
                for prefix, weights in weights_by_prefix.items()
                for name, array in get_stored_arrays(weights).items()
            }
            save_weights(arrays, directory / WEIGHTS_FILE, checksums)

    def _serialize_text_files(self) -> dict[str, str]:
        """Return the content of every file except the weights, by file name."""
        spec = self.spec
        files = {
            SETTINGS_FILE: spec.settings.to_toml(),
            SCHEME_FILE: spec.scheme.to_toml(),
            NOTATION_FILE: spec.notation.to_toml(),
            METADATA_FILE: self.metadata.model_dump_json(indent=2),
            SUBWORDS_FILE: spec.subwords.to_json(),
        }
        if spec.form_tokenizer:
            files[FORMS_FILE] = spec.form_tokenizer.to_json()
        if spec.pretrained:
            files[BACKBONE_FILE] = spec.pretrained.model_dump_json(indent=2)
        if lexicon_json := serialize_lexicon(self.lexicon):
            files[LEXICON_FILE] = lexicon_json
        if self.coverage:
            files[COVERAGE_FILE] = self.coverage
        if self.bigrams:
            files[BIGRAMS_FILE] = self.bigrams
        if self.reverse:
            reverse_files = self.reverse._serialize_text_files()
            files |= {_REVERSE_PREFIX + name: text for name, text in reverse_files.items()}
        return files


def resolve_model_directory(directory: Path) -> Path:
    """Return the path of the bundled model named `directory`, or else `directory` itself.

    A model of the same name in the working directory takes precedence over a bundled one.
    """
    is_local = str(directory) not in BUNDLED_MODELS or (directory / WEIGHTS_FILE).exists()
    return directory if is_local else Path(__file__).parents[1] / "bundled_models" / directory


def list_generated_files(directory: Path) -> set[str]:
    """Return the names of the model files in `directory` that are unmodified since gigr wrote them.

    Without checksums, all files of a loadable model count. An unreadable model has none.
    """
    weights_path = directory / WEIGHTS_FILE
    try:
        if weights_path.exists() and read_checksums(weights_path, MODEL_FILES):
            return list_unmodified_files(weights_path, MODEL_FILES)
        return {WEIGHTS_FILE, *Model.load_without_weights(directory)._serialize_text_files()}
    except OSError, KeyError, ValueError:
        return set()


def list_unmodified_files(path: Path, allowed_names: Iterable[str]) -> set[str]:
    """Return the names of the safetensors file `path` and of the files that match its checksums.

    Raises `ValueError` if it has a checksum for a file that is not in `allowed_names`.
    """
    checksums = {
        path.with_name(name): checksum
        for name, checksum in read_checksums(path, allowed_names).items()
    }
    unmodified_names = (
        file.name
        for file, checksum in checksums.items()
        if file.exists() and compute_file_checksum(file) == checksum
    )
    return {path.name, *unmodified_names}


def compute_file_checksum(path: Path) -> int:
    """Return the CRC-32 of the text file `path`, ignoring line endings and outer whitespace.

    Git and editors may change both without changing the content.
    """
    return zlib.crc32(path.read_bytes().replace(b"\r\n", b"\n").strip())


@contextmanager
def wrap_load_errors(directory: Path | str) -> Iterator[None]:
    """Convert any library's error about a stored file to a `GigrError` that names `directory`."""
    try:
        yield
    except GigrError as error:
        raise GigrError(f"cannot open {directory}: {error}") from None
    except (FileNotFoundError, KeyError, ValueError) as error:
        raise GigrError(f"{directory} is damaged: {' '.join(str(error).split())}") from None


def _pop_prefixed_arrays(arrays: dict[str, np.ndarray], prefix: str) -> Weights:
    """Remove the `arrays` whose names start with `prefix`, and return them without the prefix."""
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _read_record[Record: BaseModel](record_type: type[Record], path: Path) -> Record:
    with _wrap_validation_errors(path):
        return record_type.model_validate_json(path.read_bytes())


def _read_lexicon(path: Path, scheme: Scheme) -> Lexicon:
    with _wrap_validation_errors(path):
        parse_object = TypeAdapter(dict[str, Any]).validate_json
        return migrate_lexicon(parse_object(path.read_bytes()) if path.exists() else None, scheme)


@contextmanager
def _wrap_validation_errors(path: Path) -> Iterator[None]:
    """Convert a `ValidationError` to a `ValueError` that names `path` and the first invalid key."""
    try:
        yield
    except ValidationError as error:
        details = error.errors()[0]
        message = ": ".join(map(str, (path.name, *details["loc"], details["msg"])))
        raise ValueError(message) from None
