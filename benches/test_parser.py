"""`parse_batch` compared with tokenizers, and its scaling with thread count and input size.

Each `parse_batch` measurement includes filling and freeing all nine arrays.
"""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pytest
import tokenizers
from clock import wrap_with_cpu_timer
from ratios import TENFOLD_INPUT

from gigr.errors import GigrError
from gigr.parsing import parse_batch

parse_single_threaded = partial(parse_batch, threads=1)

# Python expressions that evaluate to about `10 * size` bytes of lines.
INPUT_EXPRESSIONS = {
    "typical lines": "[f'IX-1P W{i % 999} GO NOW ' * 5 for i in range(size // 9)]",
    "one long gloss": "['IX-2P-WAKE' * size]",
    "unique glosses": "[' '.join(f'X-{i + j:07}' for j in range(10)) for i in range(0, size, 10)]",
}
PEAK_MEMORY_SCRIPT = """
import re, pathlib, gigr
def read_kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
size = {size}
lines = {lines}
gigr.parse("WARM-UP")
pathlib.Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM, the peak RSS.
initial_rss = read_kilobytes("VmRSS")
gigr.parse_batch(lines, threads=1)
print(read_kilobytes("VmHWM") - initial_rss)
"""


@pytest.fixture(scope="module")
def lines(aslg):
    return aslg.train.glosses


@pytest.fixture(scope="module")
def corpus_label(aslg, lines):
    return f"{len(lines):,} lines of {aslg.name}"


@pytest.fixture
def wordpiece_encoders(lines, monkeypatch):
    """WordPiece encoders trained on `lines`: the default pipeline, and a minimal one."""
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    default_tokenizer = tokenizers.BertWordPieceTokenizer(lowercase=False)
    default_tokenizer.train_from_iterator(lines, show_progress=False)
    minimal_tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="?"))
    minimal_tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    trainer = tokenizers.trainers.WordPieceTrainer(special_tokens=["?"], show_progress=False)
    minimal_tokenizer.train_from_iterator(lines, trainer)
    return {
        "WordPiece": partial(default_tokenizer.encode_batch, add_special_tokens=False),
        "minimal WordPiece": partial(minimal_tokenizer.encode_batch_fast, add_special_tokens=False),
    }


@pytest.fixture
def gigatoken_encoder(require_package, lines):
    require_package("gigatoken")
    import gigatoken

    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(lines, show_progress=False)
    return partial(gigatoken.Tokenizer.from_json(tokenizer.to_str()).encode_batch, parallel=False)


def split_lines(lines):
    return [line.split() for line in lines]


def parse_with_lazy_properties(lines):
    batch = parse_single_threaded(lines)
    return batch.glosses, batch.forms, batch.types, batch.node_rule, batch.node_span


@pytest.mark.parametrize(
    "implementation", ["gigr", "str.split", "gigatoken", "WordPiece", "minimal WordPiece"]
)
@pytest.mark.parametrize("batch_size", ["all", 32])
def test_parse_time(run_benchmark, request, lines, corpus_label, batch_size, implementation):
    if "WordPiece" in implementation:
        function = request.getfixturevalue("wordpiece_encoders")[implementation]
    elif implementation == "gigatoken":
        function = request.getfixturevalue("gigatoken_encoder")
    else:
        function = {"gigr": parse_single_threaded, "str.split": split_lines}[implementation]
    workload, batches = f"parse {corpus_label}", [lines]
    targets = {"str.split": 3, "gigatoken": 2, "WordPiece": 50}
    if batch_size != "all":
        starts = range(0, len(lines) - batch_size + 1, max(batch_size, len(lines) // 300))
        workload, targets = f"parse {batch_size} lines", {"WordPiece": 10}
        batches = [lines[start : start + batch_size] for start in starts]
    rounds = 5 if "WordPiece" in implementation else 21
    run_benchmark(
        workload,
        implementation,
        lambda: [len(function(batch)) for batch in batches],
        rounds,
        warmup_rounds=2,
        item_count=len(batches),
        targets=targets,
    )


@pytest.mark.parametrize(
    ("implementation", "function"),
    [("gigr", parse_with_lazy_properties), ("str.split", split_lines)],
)
def test_parse_time_with_all_lazy_properties(
    run_benchmark, lines, corpus_label, implementation, function
):
    run_benchmark(
        f"parse {corpus_label}, with every lazy property",
        implementation,
        lambda: function(lines),
        11,
    )


def parse_file(path, threads):
    with path.open(encoding="utf-8") as file:
        return parse_batch(file, threads=threads)


@pytest.mark.parametrize(("implementation", "threads"), [("gigr", 2), ("one thread", 1)])
@pytest.mark.parametrize("source", ["a list", "an Arrow column", "a file"])
def test_two_thread_speedup(
    run_benchmark, lines, corpus_label, tmp_path, source, implementation, threads
):
    """A list's strings are read on one thread, so its target is lower."""
    (path := tmp_path / "lines.txt").write_text("\n".join(lines), encoding="utf-8")
    function, argument, target = {
        "a list": (parse_batch, lines, 1.6),
        "an Arrow column": (parse_batch, pa.array(lines), 1.7),
        "a file": (parse_file, path, 1.7),
    }[source]
    workload = f"parse {corpus_label} from {source}, two threads"
    parse_input = partial(function, argument, threads=threads)
    run_benchmark(workload, implementation, parse_input, 61, targets={"one thread": target})


@pytest.mark.parametrize(("implementation", "threads"), [("gigr", 2), ("one thread", 1)])
def test_two_thread_speedup_of_hashing_control(run_benchmark, implementation, threads):
    """Hashing two buffers needs no synchronization, so its speedup is this machine's maximum."""
    buffers = [bytes(8 << 20)] * 2
    with ThreadPoolExecutor(threads) as pool:
        workload = "control: hashing on two threads"
        run_benchmark(
            workload, implementation, lambda: list(pool.map(hashlib.blake2b, buffers)), 61
        )


@pytest.mark.slow
@pytest.mark.parametrize(("implementation", "size"), [("gigr", 10**6), (TENFOLD_INPUT, 10**7)])
@pytest.mark.parametrize("input_name", INPUT_EXPRESSIONS)
def test_parse_scales_linearly(run_benchmark, results_table, input_name, implementation, size):
    workload = f"parse 10 MB, {input_name}"
    # A hash table of 10 million glosses has a higher cache miss rate than one of 1 million.
    targets = {TENFOLD_INPUT: 15} if input_name == "unique glosses" else {}
    parse_input = wrap_with_cpu_timer(
        partial(parse_single_threaded, eval(INPUT_EXPRESSIONS[input_name], {"size": size}))
    )
    run_benchmark(workload, implementation, parse_input, 5, targets=targets)
    if sys.platform == "linux":
        peak_kilobytes = subprocess.check_output(
            [
                sys.executable,
                "-c",
                PEAK_MEMORY_SCRIPT.format(size=size, lines=INPUT_EXPRESSIONS[input_name]),
            ]
        )
        results_table.add_metric(
            f"{workload}: memory", int(peak_kilobytes) / 1024, "MB", implementation
        )


def test_oversized_input_rejection_time(run_benchmark, results_table):
    lines, workload = ["A " * 2**19] * 2048, "reject 2 GiB of text"

    def parse_oversized_input():
        with pytest.raises(GigrError):
            parse_batch(lines)

    run_benchmark(workload, "gigr", parse_oversized_input)
    results_table.set_bounds(workload, max_value=0.1)
