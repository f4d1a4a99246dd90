"""Parse a file of gloss lines on a Dask cluster, into one Parquet file per shard.

python examples/parse_with_dask.py train.gloss parsed/

It starts two workers that listen only on the loopback interface. For a remote cluster, pass the
scheduler's address to `Client`, and use paths that every worker can access.
"""

import sys
from pathlib import Path

import dask
import dask.bag
import pyarrow.parquet as pq
from dask.distributed import Client, LocalCluster

import gigr


def write_shard(lines, vocab, path):
    """Parse `lines` with the ids of `vocab`, and write the graphs to the Parquet file `path`."""
    pq.write_table(gigr.parse_batch(lines, threads=1, vocab=vocab).to_arrow(), path)


def main(input_path, output_directory):
    """Parse `input_path`, and write the graphs and the vocabulary to `output_directory`."""
    shard_bytes = min(input_path.stat().st_size // 4 + 1, 16 << 20)
    shards = dask.bag.read_text(input_path, shard_bytes, encoding="utf-8-sig").to_delayed()
    # The first pass builds a shared vocabulary, and the second writes the graphs.
    vocab = dask.delayed(gigr.Vocabulary.merge)(*map(dask.delayed(gigr.Vocabulary), shards))
    write_tasks = [
        dask.delayed(write_shard)(lines, vocab, output_directory / f"graphs-{index:05}.parquet")
        for index, lines in enumerate(shards)
    ]
    output_directory.mkdir(parents=True)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard, the scheduler serves a health check, by default on port 8787.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        vocab, _ = dask.compute(vocab, write_tasks)
    vocab.save(output_directory / "vocab.json")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
