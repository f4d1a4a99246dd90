"""Compares a stored run with the requested run."""

from collections.abc import Iterator, Mapping
from typing import Self

from pydantic import BaseModel

from gigr.corpus import Corpus
from gigr.parsing import load_scheme
from gigr.readers.pairs import SPLITS
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.training.config.auxiliary_inputs import AuxiliaryInputs


class RunFingerprint(BaseModel):
    """The inputs that determine the result of a run."""

    corpus: str
    digests: Mapping[str, str]  # By split name, and by option name for the auxiliary inputs.
    settings: Settings
    scheme: str  # Serialized as TOML.

    @classmethod
    def from_inputs(
        cls, corpus: Corpus, settings: Settings, auxiliary_inputs: AuxiliaryInputs
    ) -> Self:
        """Return the fingerprint of a run on `corpus` and `auxiliary_inputs` with `settings`."""
        split_digests = {name: split.compute_digest() for name, split in corpus.splits.items()}
        digests = split_digests | auxiliary_inputs.digests
        scheme = load_scheme(settings.scheme).to_toml()
        return cls(corpus=corpus.name, digests=digests, settings=settings, scheme=scheme)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Return the fingerprint of the run that trained `model`."""
        return cls(
            corpus=model.metadata.corpus,
            digests=model.metadata.digests,
            settings=model.spec.settings,
            scheme=model.spec.scheme.to_toml(),
        )

    def describe_differences(self, stored: RunFingerprint) -> str:
        """Return a message that lists the differences from `stored`, or "" if there are none."""
        return "; ".join(self._iter_differences(stored))

    def _iter_differences(self, stored: RunFingerprint) -> Iterator[str]:
        digests, stored_digests = self.digests, stored.digests
        if changed_splits := [name for name in SPLITS if digests[name] != stored_digests[name]]:
            yield f"the {' and '.join(changed_splits)} pairs differ from those of {stored.corpus!r}"
        for option in sorted({*digests, *stored_digests} - {*SPLITS}):
            if option not in stored_digests:
                yield f"it was trained without --{option}"
            elif option not in digests:
                yield f"it was trained with --{option}"
            elif digests[option] != stored_digests[option]:
                yield f"it was trained with another --{option}"
        if self.scheme != stored.scheme:
            yield f"the scheme's rules differ from those of {self.settings.scheme!r}"
        for name, value in self.settings:
            if name != "scheme" and value != (stored_value := getattr(stored.settings, name)):
                yield f"{name} was {stored_value!r} and is now {value!r}"
