import json
import random
import subprocess
import sys

import pytest

WORDS = [*"abcdefg", "Rain", "rain,", "don't", "„Süd“", "3.5", "&amp;", "雨天", "north-east"]


@pytest.fixture(scope="session")
def references():
    rng = random.Random(0)
    return [" ".join(rng.choices(WORDS, k=rng.randint(1, 12))) + " ." for _ in range(300)]


@pytest.fixture(scope="session")
def corrupt_lines():
    """A function that replaces or deletes each word of `lines` with the given `probability`."""

    def corrupt_lines(lines, probability, seed):
        rng = random.Random(seed)
        return [
            " ".join(
                rng.choice([*WORDS, ""]) if rng.random() < probability else word
                for word in line.split()
            )
            for line in lines
        ]

    return corrupt_lines


@pytest.fixture
def run_sacrebleu(tmp_path):
    """A function that runs the `sacrebleu` command, and returns its JSON for BLEU and chrF++."""

    def run_sacrebleu(hypotheses, references, *options):
        hypothesis_path, reference_path = tmp_path / "sacrebleu.hyp", tmp_path / "sacrebleu.ref"
        for path, lines in ((hypothesis_path, hypotheses), (reference_path, references)):
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        command = [sys.executable, "-m", "sacrebleu", reference_path]
        command += ["-i", hypothesis_path, "-m", "bleu", "chrf", "-f", "json"]
        command += ["--chrf-word-order", "2", "--width", "8", *options]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    return run_sacrebleu
