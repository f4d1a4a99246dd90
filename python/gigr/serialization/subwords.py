"""The subword tokenizer that gloss forms and texts share."""

import json
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import batched, chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from gigr.parsing.ragged import IntArray, Ragged, get_row_indices, get_row_pointers
from gigr.serialization.lexicon import filter_by_min_frequency, filter_singletons

# The ids are those of M2M100, to which the built-in Transformer is equivalent.
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
BOS, PAD, EOS, UNK = range(4)

# Digits and punctuation are split off, so a number or name has the same tokens in any context.
_PRE_TOKEN_PATTERN = r"▁?(?:[\p{L}\p{M}]+|.)"
_IDEOGRAPH = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
_MIN_PAIRS_PER_TOKEN = 3
_FIRST_PASS_PAIR_COUNT = 20_000
_ENCODE_CHUNK_SIZE = 8192
_MAX_CACHED_FORMS = 200_000


class SubwordTokenizer:
    """Wraps a `tokenizers` `tokenizer`, adding ragged output and seedable BPE dropout."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.encode_special_tokens = True  # "</s>" in the input is ordinary text.
        self.tokenizer = tokenizer
        self._form_cache: dict[str, list[int]] = {}

    @classmethod
    def train(
        cls,
        pairs: Sequence[tuple[str, str]],
        vocabulary_size: int,
        alphabet: Iterable[str] = (),
        has_word_spaces: bool = True,
    ) -> SubwordTokenizer:
        """Return a BPE tokenizer with about `vocabulary_size` tokens, trained on `pairs`.

        The vocabulary is published with the model, so tokens that occur in few pairs are removed.
        The characters of `pairs` and `alphabet` get a token each, except rare ideographs.
        `has_word_spaces` is whether the texts' script separates words with spaces.
        """
        tokenizer = Tokenizer(models.BPE(unk_token=SPECIAL_TOKENS[UNK]))
        splitter = pre_tokenizers.Split(Regex(_PRE_TOKEN_PATTERN), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), splitter])
        tokenizer.decoder = decoders.Metaspace()
        trainer = trainers.BpeTrainer(
            vocab_size=vocabulary_size,
            min_frequency=2,
            # In a script without spaces, a repeated sentence would become one token.
            max_token_length=None if has_word_spaces else 5,
            special_tokens=SPECIAL_TOKENS,
            initial_alphabet=sorted({*alphabet, *string.ascii_lowercase, *string.digits}),
            show_progress=False,
        )
        tokenizer.train_from_iterator(chain.from_iterable(pairs), trainer)
        return cls(tokenizer)._remove_rare_tokens(pairs)

    def _remove_rare_tokens(self, pairs: Sequence[tuple[str, str]]) -> SubwordTokenizer:
        """Return a tokenizer without the merged tokens and ideographs that are rare in `pairs`."""
        config, token_to_id = json.loads(self.to_json()), self.tokenizer.token_to_id
        model, lines = config["model"], [*map(" ".join, pairs)]

        rare_ids = {model["vocab"][left + right] for left, right in model["merges"]}
        # A first pass over a prefix of the corpus finds most of the frequent tokens.
        for count in sorted({min(_FIRST_PASS_PAIR_COUNT, len(pairs)), len(pairs)}):
            rare_ids -= self._find_frequent_tokens(rare_ids, pairs[:count], lines[:count])
        # An ideograph is a whole word, so one that occurs in a single pair is removed too.
        if ideographs := {token for token in model["vocab"] if _IDEOGRAPH.fullmatch(token)}:
            rare_ids |= {*map(model["vocab"].get, ideographs - filter_singletons(pairs, lines))}
        model["merges"] = [
            [left, right]
            for left, right in model["merges"]
            if rare_ids.isdisjoint(map(token_to_id, (left, right, left + right)))
        ]
        tokens = (token for token, token_id in model["vocab"].items() if token_id not in rare_ids)
        model["vocab"] = {
            token: index for index, token in enumerate(sorted(tokens, key=model["vocab"].get))
        }
        return SubwordTokenizer(Tokenizer.from_str(json.dumps(config)))

    def _find_frequent_tokens(
        self, candidate_ids: set[int], pairs: Sequence[tuple[str, str]], lines: list[str]
    ) -> set[int]:
        """Return the `candidate_ids` that occur in at least `_MIN_PAIRS_PER_TOKEN` distinct pairs.

        `lines[i]` is `pairs[i]` joined. A token also occurs wherever a token merged from it does.
        """

        @cache
        def find_candidates(token_id: int) -> set[int]:
            parent_ids = self.merge_parents[token_id].tolist()
            inherited = (find_candidates(parent_id) for parent_id in parent_ids if parent_id >= 0)
            return ({token_id} & candidate_ids).union(*inherited)

        encoded = self.encode(lines if candidate_ids else [])
        has_candidate = np.array([bool(find_candidates(token_id)) for token_id in range(len(self))])
        mask = has_candidate[encoded.values]
        candidates_by_pair: dict[int, set[int]] = defaultdict(set)
        pair_indices = get_row_indices(encoded.lengths)[mask].tolist()
        for index, token_id in zip(pair_indices, encoded.values[mask].tolist(), strict=True):
            candidates_by_pair[index] |= find_candidates(token_id)
        # A sentence with several translations or several signers counts once.
        sides = (
            [pairs[index][0] for index in candidates_by_pair],
            [pairs[index][1].casefold().rstrip(" .!?") for index in candidates_by_pair],
        )
        frequent_ids_per_side = (
            filter_by_min_frequency(side, candidates_by_pair.values(), _MIN_PAIRS_PER_TOKEN)
            for side in sides
        )
        return set.intersection(*frequent_ids_per_side)

    @classmethod
    def from_whole_forms(cls, forms: Iterable[str]) -> Self:
        """Return a word-level tokenizer with a token for each of the `forms`, and UNK otherwise."""
        tokens = dict.fromkeys([*SPECIAL_TOKENS, *sorted(forms)])
        vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
        return cls(Tokenizer(models.WordLevel(vocabulary, unk_token=SPECIAL_TOKENS[UNK])))

    def merge(self, other: SubwordTokenizer) -> SubwordTokenizer:
        """Return a tokenizer that keeps these token ids and appends the new tokens of `other`."""
        config, other_model = json.loads(self.to_json()), json.loads(other.to_json())["model"]
        model = config["model"]
        for token in sorted(other_model["vocab"], key=other_model["vocab"].get):
            model["vocab"].setdefault(token, len(model["vocab"]))
        if "merges" in model:
            merges = model["merges"] + other_model["merges"]
            model["merges"] = list(dict.fromkeys(map(tuple, merges)))
        return SubwordTokenizer(Tokenizer.from_str(json.dumps(config)))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the tokenizer in the JSON file `path`. Raises `ValueError` if it is invalid."""
        try:
            return cls(Tokenizer.from_buffer(path.read_bytes()))
        except ValueError as error:
            raise ValueError(f"{path.name}: {error}") from None

    def to_json(self) -> str:
        """Return the tokenizer in the JSON format of `tokenizers`."""
        return self.tokenizer.to_str()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, SubwordTokenizer)
            and self.tokenizer.get_vocab() == other.tokenizer.get_vocab()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return SubwordTokenizer, (self.tokenizer,)

    def __len__(self) -> int:
        return self.tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str]) -> Ragged:
        """Return one row of token ids for each of the `texts`, without special tokens."""
        # An `Encoding` takes many times the memory of its ids, so only one chunk exists at a time.
        chunks = batched(texts, _ENCODE_CHUNK_SIZE, strict=False)
        encode = partial(self.tokenizer.encode_batch_fast, add_special_tokens=False)
        return Ragged.from_rows([encoding.ids for chunk in chunks for encoding in encode(chunk)])

    def decode(self, token_ids: Sequence[int]) -> str:
        """Return the text of `token_ids`, with whitespace normalized."""
        return " ".join(self.tokenizer.decode(token_ids).split())

    def get_token_ids(self) -> list[int]:
        """Return all ids in the vocabulary, in no particular order."""
        return list(self.tokenizer.get_vocab().values())

    def get_words(self) -> list[str]:
        """Return the tokens that start a word or are whole forms, in upper case."""
        tokens = self.tokenizer.get_vocab().keys() - {*SPECIAL_TOKENS}
        is_word_level = isinstance(self.tokenizer.model, models.WordLevel)
        return [
            token.lstrip("▁").upper()
            for token in tokens
            if is_word_level or (token[0] == "▁" and token[2:].isalpha())
        ]

    def get_token_strings(self) -> list[str]:
        """Return, by token id, the string that each token appends, including any leading space."""
        prefix_ids = self.encode(["a"]).values.tolist()
        prefix_length = len(self.tokenizer.decode(prefix_ids))
        sequences = [[*prefix_ids, token_id] for token_id in range(len(self))]
        return [text[prefix_length:] for text in self.tokenizer.decode_batch(sequences)]

    def encode_forms(self, forms: Sequence[str]) -> Ragged:
        """Return one row of token ids for each of the `forms`, case-folded. Results are cached."""
        if len(self._form_cache) > _MAX_CACHED_FORMS:
            self._form_cache = {}
        form_cache = self._form_cache
        for form in forms:
            if form not in form_cache:
                encoding = self.tokenizer.encode(form.casefold(), add_special_tokens=False)
                form_cache[form] = encoding.ids
        return Ragged.from_rows([form_cache[form] for form in forms])

    def apply_bpe_dropout(self, rows: Ragged, dropout_mask: NDArray[np.bool_] | None) -> Ragged:
        """Return `rows` with each masked token recursively replaced by its two merge parents.

        `dropout_mask` is indexed by token id; None disables dropout. Unlike the BPE dropout of
        `tokenizers`, this can be seeded.
        """
        if dropout_mask is None:
            return rows
        dropout_mask = dropout_mask & (self.merge_parents[:, 0] >= 0)
        while (is_dropped := dropout_mask[rows.values]).any():
            left_ids = np.where(is_dropped, self.merge_parents[rows.values, 0], rows.values)
            right_ids = self.merge_parents[rows.values[is_dropped], 1]
            token_ids = np.insert(left_ids, np.flatnonzero(is_dropped) + 1, right_ids)
            rows = Ragged(token_ids, 1 + is_dropped).merge_rows(get_row_pointers(rows.lengths))
        return rows

    @cached_property
    def merge_parents(self) -> IntArray:
        """[vocabulary, 2]: the ids of the two tokens that each token was merged from, or -1."""
        token_to_id = self.tokenizer.token_to_id
        parents = np.full((len(self), 2), -1)
        for left, right in reversed(json.loads(self.to_json())["model"].get("merges", [])):
            parents[token_to_id(left + right)] = token_to_id(left), token_to_id(right)
        return parents
