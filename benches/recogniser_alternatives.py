"""Count the correct signs after rescoring: recogniser_alternatives.py PATH MODEL [--tune]

PATH is either of:

- SignBridge's evaluation_results.json, which has a real recogniser's top 3 glosses for each sign
  (github.com/SuperiorHaxs/SignBridge, directory evaluation_results_latest). It is only measured.
- A text file of gloss lines, for which a recogniser is simulated. `--tune` searches for the
  `RescoringWeights` under which the most signs are correct.
"""

import json
import sys
from pathlib import Path

import numpy as np

import gigr
from gigr.preprocessing.bigrams import BigramModel
from gigr.text.clip import Clip
from gigr.translation.source_nbest import (
    DEFAULT_WEIGHTS,
    TRANSLATIONS_PER_SOURCE,
    SourceRescorer,
    select_result,
)

CLASS_COUNT = 100
# The correct class's logit margin, in standard deviations: about 80 % top-1 accuracy.
SEPARATION = 3.4
SAMPLE_COUNT = 1200
GRID = {
    "bigram": (0, 0.25, 0.5, 0.75, 1),
    "translation": (0, 0.25, 0.5, 1, 1.5, 2),
    "confidence": (0, 0.25, 0.5, 1),
    "unknown_penalty": (0, 0.5, 1),
    "override_margin": (0.1, 0.25, 0.5),
}


def read_signbridge(path):
    """Return the (correct glosses, clip) pairs in `path`."""
    examples = []
    for entry in json.loads(path.read_text(encoding="utf-8")):
        signs = [
            {choice["gloss"].upper(): choice["confidence"] for choice in sign["top_k"]}
            for sign in entry["predicted_glosses"]
        ]
        examples.append(([*map(str.upper, entry["glosses"])], Clip.from_signs(None, 1, signs)))
    return examples


def simulate_recognizer(path):
    """Return (correct glosses, clip) pairs for the short lines in `path`.

    The probabilities are calibrated, and distractors are sampled by their corpus frequency.
    """
    lines = [line.upper().split() for line in path.read_text(encoding="utf-8").splitlines()]
    lines = [line for line in lines if all(gloss.replace("-", "").isalpha() for gloss in line)]
    glosses = [gloss for line in lines for gloss in line]
    lines, generator = [line for line in lines if 3 <= len(line) <= 6], np.random.default_rng(0)

    def sample_sign(gloss):
        logits = generator.normal(size=CLASS_COUNT)
        logits[0] += SEPARATION
        probabilities = np.exp(SEPARATION * logits) / np.exp(SEPARATION * logits).sum()
        sign = {}
        for index in np.argsort(-logits)[:3]:
            label = glosses[generator.integers(len(glosses))] if index else gloss
            sign[label] = min(sign.get(label, 0) + float(probabilities[index]), 1.0)
        return sign

    return [
        (line, Clip.from_signs(None, 1, list(map(sample_sign, line))))
        for line in (lines[index % len(lines)] for index in range(SAMPLE_COUNT))
    ]


def count_correct_signs(examples, lines):
    """Return how many glosses of `lines` equal those of `examples`, by position."""
    return sum(
        expected == actual
        for (glosses, _), line in zip(examples, lines, strict=True)
        for expected, actual in zip(glosses, line.split(), strict=False)
    )


def tune_weights(translator, examples):
    """Print the steps of a coordinate ascent over `GRID`, from the default weights."""
    table, results, counts = translator.models[0].bigrams, {}, {}
    bigram_model = BigramModel(table) if table else None

    def evaluate_weights(weights):
        if weights not in counts:
            rescorer = SourceRescorer(translator.preprocessor, lambda: bigram_model, weights)
            ranked = [(clip, rescorer.rank_sources(clip)) for _, clip in examples]
            new_lines = sorted({s.glosses for _, sources in ranked for s in sources} - {*results})
            new_results = translator.results(new_lines, TRANSLATIONS_PER_SOURCE)
            results.update(zip(new_lines, new_results, strict=True))
            lines = [
                select_result(clip, sources, [results[s.glosses] for s in sources], weights).glosses
                for clip, sources in ranked
            ]
            counts[weights] = count_correct_signs(examples, lines)
        return counts[weights]

    best = DEFAULT_WEIGHTS
    for name, values in 2 * list(GRID.items()):
        candidates = [best._replace(**{name: value}) for value in values]
        best = max([best, *candidates], key=evaluate_weights)
        print(name, dict(zip(values, map(evaluate_weights, candidates), strict=True)), flush=True)
    print(best)


def main():
    """Print the number of correct signs among the first choices, and among gigr's choices."""
    path, translator = Path(sys.argv[1]), gigr.load(sys.argv[2])
    is_real = path.suffix == ".json"
    examples = read_signbridge(path) if is_real else simulate_recognizer(path)
    clips = [clip for _, clip in examples]
    print(f"signs: {sum(len(glosses) for glosses, _ in examples)}")
    print(f"first choices: {count_correct_signs(examples, [clip.glosses for clip in clips])}")
    if "--tune" in sys.argv and not is_real:
        tune_weights(translator, examples)
    else:
        lines = [result.glosses for result in translator.results(clips)]
        print(f"gigr's choices: {count_correct_signs(examples, lines)}")


if __name__ == "__main__":
    main()
