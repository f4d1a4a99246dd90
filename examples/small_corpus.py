"""Write a seeded sample of a corpus as parallel text: small_corpus.py NAME PAIRS DIRECTORY.

The sample has PAIRS training pairs, 200 dev pairs and the full test set.
"""

import random
import sys
from pathlib import Path

from gigr.corpus import load_corpus

corpus_name, train_size, output_directory = sys.argv[1:]
corpus = load_corpus(corpus_name)
Path(output_directory).mkdir(parents=True)
for split_name, size in {"train": int(train_size), "dev": 200, "test": len(corpus.test)}.items():
    split = corpus.splits[split_name]
    indices = sorted(random.Random(0).sample(range(len(split)), size))
    for extension, lines in (("gloss", split.glosses), ("text", split.texts)):
        content = "".join(f"{lines[index]}\n" for index in indices)
        Path(output_directory, f"{split_name}.{extension}").write_text(content, encoding="utf-8")
