"""Parse a file of gloss lines in two processes with Hugging Face `datasets`.

python examples/parse_with_datasets.py train.gloss parsed/
"""

import sys
from pathlib import Path

from datasets import Dataset

import gigr


def add_graphs(table, vocab):
    """Return the Arrow `table` with a column of graphs that have the ids of `vocab`."""
    # Input and output stay in Arrow. `num_proc` provides the parallelism, so `threads` is 1.
    batch = gigr.parse_batch(table["text"], threads=1, vocab=vocab)
    return table.append_column("glosses", batch.to_arrow()["glosses"])


def main(input_path, output_directory):
    """Parse `input_path`, and write the graphs and the vocabulary to `output_directory`."""
    dataset = Dataset.from_text(str(input_path), encoding="utf-8-sig")
    vocab = gigr.Vocabulary(dataset.data.column("text"))
    parsed_dataset = dataset.with_format("arrow").map(
        add_graphs, batched=True, num_proc=2, fn_kwargs={"vocab": vocab}
    )
    output_directory.mkdir(parents=True)
    vocab.save(output_directory / "vocab.json")
    parsed_dataset.to_parquet(output_directory / "graphs.parquet")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
