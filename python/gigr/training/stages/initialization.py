"""Builds the model at step 0: a new model, or the `--init` model with extended vocabularies."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import torch

from gigr.corpus import Corpus, Split
from gigr.nn.network import Network
from gigr.nn.source_batch import collate_source
from gigr.parsing import Scheme, load_scheme, parse_batch
from gigr.preprocessing.bigrams import learn_bigrams
from gigr.preprocessing.normalizer import NormalizedGloss
from gigr.preprocessing.preprocessor import NUMBER_PLACEHOLDERS, Preprocessor
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.metadata import Metadata
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.text.gc_utils import pause_gc
from gigr.training.config.auxiliary_inputs import NO_AUXILIARY_INPUTS, AuxiliaryInputs
from gigr.training.config.fingerprint import RunFingerprint
from gigr.training.data.reverse import has_uppercase_targets
from gigr.training.data.rule_glossed_data import sample_vocabulary_pairs
from gigr.training.data.sources import (
    BACK_TRANSLATED,
    DISTILLED,
    REAL,
    REHEARSED,
    RULE_GLOSSED,
    DataSource,
    concatenate_splits,
    map_pairs,
    preprocess_pairs,
)
from gigr.training.statistics.coverage import learn_coverage
from gigr.training.statistics.lexicon import learn_lexicon, learn_monolingual_lexicon

_LENGTH_RATIO_SAMPLE_SIZE = 1000
_MIN_MARKUP_FREQUENCY = 20  # A gloss that occurs this often with the same markup keeps it.


@pause_gc()
def initialize_model(
    corpus: Corpus,
    sources: Sequence[DataSource],
    settings: Settings,
    auxiliary_inputs: AuxiliaryInputs = NO_AUXILIARY_INPUTS,
) -> tuple[Model, Network]:
    """Learn the vocabularies and corpus statistics from `sources`, and initialize the network.

    Returns the model without weights, with the metadata of `corpus`, and the network for
    `settings`. If `auxiliary_inputs` has an initial model, both extend that model.
    """
    scheme, initial_model = load_scheme(settings.scheme), auxiliary_inputs.initial_model
    glosser = auxiliary_inputs.glosser
    pairs_by_source = defaultdict(lambda: Split([], []))
    for source in sources:
        generator = source.generator
        pairs_by_source[source.name] = (
            sample_vocabulary_pairs(generator) if generator else source.pairs
        )
    # Model-generated pairs repeat the real pairs, and would inflate the counts of singleton words.
    primary_pairs = concatenate_splits(pairs_by_source[REAL], pairs_by_source[RULE_GLOSSED])
    primary_lexicon = _learn_primary_lexicon(primary_pairs, settings, scheme, auxiliary_inputs)
    monolingual_texts = [] if glosser else list(auxiliary_inputs.monolingual)
    lexicon = primary_lexicon.merge(
        learn_monolingual_lexicon(pairs_by_source[BACK_TRANSLATED], monolingual_texts, scheme)
    )
    if glosser:
        lexicon = lexicon.with_synonyms(glosser.language.synonyms)
    if initial_model:
        initial_lexicon = initial_model.lexicon.model_copy(
            update={"forms": initial_model.known_forms}
        )
        primary_lexicon = primary_lexicon.merge(initial_lexicon)
        lexicon = lexicon.merge(initial_lexicon)
    preprocessor = Preprocessor(settings, scheme, primary_lexicon)
    pairs = preprocess_pairs(primary_pairs, preprocessor)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = _create_network(
            settings, scheme, preprocessor, pairs, monolingual_texts, initial_model
        )
    sample = pairs.sample(_LENGTH_RATIO_SAMPLE_SIZE)
    _, source_lengths = collate_source(network.spec, parse_batch(sample.glosses, scheme))
    target_lengths = network.spec.subwords.encode(sample.texts).lengths
    metadata = Metadata(
        corpus=corpus.name,
        caveat=corpus.caveat,
        licence=corpus.licence,
        citation=corpus.citation,
        pairs={name: len(split) for name, split in corpus.splits.items()},
        digests=RunFingerprint.from_inputs(corpus, settings, auxiliary_inputs).digests,
        distilled=len(pairs_by_source[DISTILLED]),
        back_translated=len(pairs_by_source[BACK_TRANSLATED]),
        rule_glossed=sum(len(source) for source in sources if source.name == RULE_GLOSSED),
        rehearsed=len(pairs_by_source[REHEARSED]),
        also_learned_from=auxiliary_inputs.list_attributions(),
        gloss_separator=corpus.gloss_separator,
        frame_numbers=corpus.frame_numbers,
        length_ratio=target_lengths.sum() / source_lengths.sum(),
        length_penalty=settings.length_penalties[0],
    )
    coverage_table = None
    if settings.coverage:
        preprocessor = Preprocessor(settings, scheme, lexicon)
        previous_table = initial_model.coverage if initial_model else None
        is_rule_glossed = bool(settings.real_weight) or not pairs_by_source[REAL]
        coverage_table = learn_coverage(pairs, preprocessor, previous_table, is_rule_glossed)
    rehearsed_pairs = preprocess_pairs(pairs_by_source[REHEARSED], preprocessor)
    bigrams = learn_bigrams(pairs.glosses + rehearsed_pairs.glosses)
    return Model(network.spec, metadata, {}, lexicon, None, coverage_table, bigrams), network


def _learn_primary_lexicon(
    pairs: Split, settings: Settings, scheme: Scheme, inputs: AuxiliaryInputs
) -> Lexicon:
    """Learn the lexicon of `pairs`, with canonicalized sources and formatted targets.

    A corpus's markup is learned verbatim. A glosser's markup is random, so a rule-glossed model
    learns only canonical glosses, as does a run that is initialized from one.
    """
    initial_lexicon = inputs.initial_model.lexicon if inputs.initial_model else None
    if initial_lexicon and not initial_lexicon.is_open_vocabulary:
        swaps_case = initial_lexicon.swaps_case
    else:
        swaps_case = settings.reverse and has_uppercase_targets(pairs)
    is_canonical = bool(inputs.glosser or (initial_lexicon and initial_lexicon.is_canonical))
    if inputs.initial_model and not is_canonical:
        pairs = _strip_rare_markup(pairs, inputs.initial_model)
    conventions: dict[str, Any] = {"swaps_case": swaps_case, "is_canonical": is_canonical}
    formatter = Preprocessor.for_canonicalization(
        settings, scheme, Lexicon(forms=[], **conventions)
    )

    def format_pairs(chunk: Split) -> Split:
        lines = list(map(formatter.canonicalize_line, chunk.glosses))
        return Split(lines, list(map(formatter.format_target, chunk.texts)))

    lexicon = learn_lexicon(map_pairs(format_pairs, pairs), scheme, is_canonical)
    if is_canonical and settings.copying and not settings.backbone:
        conventions |= {"numerals": list(NUMBER_PLACEHOLDERS), "numeral_pattern": ".+"}
    return lexicon.model_copy(update=conventions)


def _strip_rare_markup(pairs: Split, initial_model: Model) -> Split:
    """Return `pairs` without the rare markup that `initial_model` ignores.

    Otherwise `READ_2+` would become a new, undertrained form although the model knows `READ`.
    """
    preprocessor = Preprocessor.from_spec(initial_model.spec, initial_model.lexicon)
    lines = list(map(preprocessor.normalize_glosses, pairs.glosses))
    counts = Counter(gloss.surface for line in lines for gloss in line)

    def strip_line(line: str, glosses: list[NormalizedGloss]) -> str:
        for gloss in glosses:
            if gloss.ignored_markup and counts[gloss.surface] < _MIN_MARKUP_FREQUENCY:
                pattern = rf"(?<!\S){re.escape(gloss.surface)}(?!\S)"
                source = gloss.render_source(lambda span: span.surface)
                line = source.join(re.split(pattern, line))
        return line

    return Split(list(map(strip_line, pairs.glosses, lines, strict=True)), pairs.texts)


def _create_network(
    settings: Settings,
    scheme: Scheme,
    preprocessor: Preprocessor,
    pairs: Split,
    monolingual_texts: list[str],
    initial_model: Model | None,
) -> Network:
    """Return a network with vocabularies for `pairs`, `monolingual_texts` and `initial_model`."""
    # The texts replace their back-translations here, so that the subwords do not depend on `seed`.
    sources = pairs.glosses + list(map(preprocessor.add_back_translation_tag, monolingual_texts))
    if initial_model and initial_model.spec.pretrained:
        from gigr.nn.pretrained import extend_backbone

        lines = chain(map(str.casefold, sources), pairs.texts, monolingual_texts)
        backbone, subwords = extend_backbone(initial_model, settings, lines)
        spec = replace(
            initial_model.spec,
            settings=settings,
            scheme=scheme,
            subwords=subwords,
            pretrained=backbone.spec,
        )
        return _copy_initial_weights(Network(spec, backbone), initial_model)
    network = Network.create(
        settings,
        scheme,
        parse_batch(sources, scheme),
        pairs.texts + monolingual_texts,
        preprocessor.reserved_placeholders,
    )
    if initial_model is None:
        return network
    old_spec, new_spec = initial_model.spec, network.spec
    form_tokenizer = (
        old_spec.form_tokenizer
        and new_spec.form_tokenizer
        and old_spec.form_tokenizer.merge(new_spec.form_tokenizer)
    )
    subwords = old_spec.subwords.merge(new_spec.subwords)
    spec = replace(new_spec, subwords=subwords, form_tokenizer=form_tokenizer)
    network = _copy_initial_weights(Network(spec), initial_model)
    # Initialize each new BPE token with the mean embedding of the two tokens that it merges.
    embeddings = network.get_parameter("backbone.embedding.weight").detach()
    for token_id in range(len(old_spec.subwords), len(subwords)):
        if (parent_ids := subwords.merge_parents[token_id]).min() >= 0:
            embeddings[token_id] = embeddings[parent_ids].mean(0)
    return network


def _copy_initial_weights(network: Network, initial_model: Model) -> Network:
    """Copy each weight of `initial_model` into the first rows of that weight in `network`.

    A pretrained backbone is skipped, because `extend_backbone` has loaded its weights.
    """
    for name, weight in network.named_parameters():
        if not (initial_model.spec.pretrained and name.startswith("backbone.")):
            initial_weight = initial_model.weights[name]
            weight.detach()[: len(initial_weight)] = torch.from_numpy(initial_weight)
    return network
