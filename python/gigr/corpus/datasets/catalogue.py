"""The source, splits, tokenizer, licence and citation of each named corpus."""

import tarfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gigr.corpus.splits import compute_shuffle_key
from gigr.readers.corpus import read_text_file
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair, clean_pairs
from gigr.serialization.download import Download
from gigr.text.lines import read_lines

BUNDLED_CORPUS = "synthetic"

_GITHUB_URL = "https://raw.githubusercontent.com"
_PHOENIX_URL = (
    f"{_GITHUB_URL}/pooyafayyaz/Gloss2Text/2e72548e60a2e1fecc124dac506434516ed16ec0/manual"
)
_ASLG_URL = (
    f"{_GITHUB_URL}/monkeyhippies/speech2signs-2017-nmt/b2cc696f1673a59e32f3f1a3e2896b9f80e75d7a"
    "/ASLG-PC12"
)
_YIN_URL = f"{_GITHUB_URL}/kayoyin/transformer-slt/97c70da6529f134a4b2f6445c003e8145ba6b9ae/data"

_PHOENIX_SHA256 = {
    "train": "cc3dc2461f0a222b92f3927c24ac21c1467f3e5428b406ee7fe40bca1b0b8d44",
    "train-complex-annotation": "63c452eb3b9b5c874631084013f7f00622250b4e6bb5f9fb4faa58ac484d3161",
    "dev": "1085141d0ed6f28c6de6196a271b72c07366ed3fe5470c9717bd44640737f00b",
    "test": "632b19c9a87fb9c98b0821e04861750565348bce20a069c6dea1bba5bda27879",
}
_ASLG_SHA256 = {
    "train.tgz": "0d85b7da0fcfd01ed4572eb18d4334edacadb5279bb601e4b82dd299881ad1f9",
    "test.tgz": "8646d2e7510de61976c898b5cf5bf0a36b8bd5f3310b4d732de6535d16f3f14e",
}
_YIN_SHA256 = {
    "aslg.dev.gloss.asl": "587cbafee81cfefc60a5d5e9f1711079496f5fe18713175c4dc1a1a53c9e3979",
    "aslg.dev.en": "753787a24438b51912df53242c25e3d13b2f5fce62c30acc809cbc7bdbb3f3fe",
    "aslg.test.gloss.asl": "1383c59f62b6b50d6c6d86d07453c4fc78ffe999dc2d35ccfb06dc4cee8cf94f",
    "aslg.test.en": "1c8fc3f77f9ad8aa406864bae6bb8670f7561c624b436adf8c23fbe87d0800b5",
}


@dataclass(frozen=True)
class NamedCorpus:
    """A corpus's loader, whose pairs carry their split, with its tokenizer and attribution."""

    load_pairs: Callable[[], list[Pair]]
    tokenize: str
    licence: str
    citation: str | None = None
    caveat: str | None = None
    base_name: str | None = None  # Corpora that share it have the same pairs but different splits.
    generated_splits: tuple[str, ...] = ()


def _load_synthetic() -> list[Pair]:
    from gigr.corpus.datasets import synthetic

    return [
        Pair(*pair, split) for split, pairs in synthetic.generate_splits().items() for pair in pairs
    ]


def _load_phoenix(training_file: str) -> list[Pair]:
    options = ReadOptions(("orth",), ("translation",))
    pairs = []
    for split, file_key in (("train", training_file), ("dev", "dev"), ("test", "test")):
        url = f"{_PHOENIX_URL}/PHOENIX-2014-T.{file_key}.corpus.csv"
        path = Download("phoenix14t", url, _PHOENIX_SHA256[file_key]).fetch_file()
        # Only the complex annotation has sentence-final periods, which dev and test lack.
        pairs += [
            pair._replace(text=pair.text.removesuffix(" ."), split=split)
            for pair in read_text_file(path, options)
        ]
    return pairs


def _load_aslg_pairs() -> list[Pair]:
    pairs = []
    for name, sha256 in _ASLG_SHA256.items():
        path = Download("aslg-pc12", f"{_ASLG_URL}/{name}", sha256).fetch_file()
        with tarfile.open(path) as archive:
            lines_by_extension = {
                member.name.rpartition(".")[2]: file.read().decode().removesuffix("\n").split("\n")
                for member in archive
                if (file := archive.extractfile(member))
            }
        raw_pairs = map(Pair, lines_by_extension["asl"], lines_by_extension["en"], strict=False)
        pairs += clean_pairs(name, "line", enumerate(raw_pairs, 1))
    return pairs


def _load_aslg_stratified() -> list[Pair]:
    """Return the pairs split 70/15/15, stratified by gloss line length."""
    pairs = _load_aslg_pairs()
    order = sorted(
        range(len(pairs)),
        key=lambda index: (pairs[index].gloss.count(" "), compute_shuffle_key(pairs[index])),
    )
    split_by_remainder = dict.fromkeys((1, 11, 15), "dev") | dict.fromkeys((4, 8, 18), "test")
    for rank, index in enumerate(order):
        pairs[index] = pairs[index]._replace(split=split_by_remainder.get(rank % 20, "train"))
    return pairs


def _load_aslg_yin() -> list[Pair]:
    """Return Yin and Read's dev and test pairs, each of which is removed once from training."""
    lines_by_file = {
        name: read_lines(Download("aslg-pc12", f"{_YIN_URL}/{name}", sha256).fetch_file())
        for name, sha256 in _YIN_SHA256.items()
    }
    held_out_pairs = []
    for split in ("dev", "test"):
        line_pairs = zip(
            lines_by_file[f"aslg.{split}.gloss.asl"], lines_by_file[f"aslg.{split}.en"], strict=True
        )
        held_out_pairs += clean_pairs(
            split, "line", enumerate((Pair(*line_pair, split) for line_pair in line_pairs), 1)
        )
    removal_counts = Counter(pair[:2] for pair in held_out_pairs)
    train_pairs = []
    for pair in _load_aslg_pairs():
        if removal_counts[pair[:2]]:
            removal_counts[pair[:2]] -= 1
        else:
            train_pairs.append(Pair(pair.gloss, pair.text, "train"))
    return train_pairs + held_out_pairs


_make_phoenix_entry = partial(
    NamedCorpus,
    tokenize="intl",
    licence="CC BY-NC-SA 3.0",
    citation="Camgoz, Hadfield, Koller, Ney and Bowden. Neural Sign Language Translation. "
    "CVPR 2018.",
)
_make_aslg_entry = partial(
    NamedCorpus,
    tokenize="13a",
    licence="CC BY-NC 4.0",
    base_name="ASLG-PC12",
    caveat="ASLG-PC12's glosses were made from the English by rules, so its scores run far "
    "above those on real signing.",
)
_ASLG_CITATION = "Othman and Jemni. English-ASL Gloss Parallel Corpus 2012: ASLG-PC12. 2012."

CORPORA = {
    BUNDLED_CORPUS: NamedCorpus(
        _load_synthetic,
        generated_splits=("dev", "test"),
        tokenize="13a",
        licence="Apache-2.0",
        caveat="The bundled corpus is synthetic and model-written. It shows that gigr runs; "
        "a score on it is evidence of nothing.",
    ),
    "phoenix14t": _make_phoenix_entry(partial(_load_phoenix, "train")),
    "phoenix14t-complex": _make_phoenix_entry(partial(_load_phoenix, "train-complex-annotation")),
    "aslg-pc12": _make_aslg_entry(
        _load_aslg_stratified, citation=_ASLG_CITATION, generated_splits=("dev", "test")
    ),
    "aslg-pc12-yin": _make_aslg_entry(
        _load_aslg_yin,
        citation=f"{_ASLG_CITATION} Split: Yin and Read. Better Sign Language Translation with "
        "STMC-Transformer. COLING 2020.",
    ),
}


def get_base_corpus_name(name: str) -> str:
    """Return the name that all re-splits of the corpus `name` share, or else `name`."""
    return (CORPORA[name].base_name if name in CORPORA else None) or name
