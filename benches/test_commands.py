"""End-to-end time of commands in a new process."""

import subprocess
import sys

import pytest
from baselines import BaselineModel
from models import everyday_model  # noqa: F401

from gigr.parsing import parse_batch

GIGR_SCRIPT = "import gigr.cli; gigr.cli.main()"
CTRANSLATE2_SCRIPT = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None  # ctranslate2.converters imports them.
import ctranslate2, tokenizers
subwords = tokenizers.Tokenizer.from_file(sys.argv[1] + "/subwords.json")
engine = ctranslate2.Translator(sys.argv[1], compute_type="int8")
(result,) = engine.translate_batch([input().split()], beam_size=5)
print(subwords.decode([*map(int, result.hypotheses[0])]))
"""
PRINT_PEAK_MEMORY = '\nprint(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])'


def run_python(program, *arguments, line=""):
    """Run `program` with `arguments` and `line` as standard input, and return its output."""
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, input=line, capture_output=True, text=True, check=True).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize("implementation", ["gigr", "CTranslate2"])
def test_cold_start_time_and_memory(
    run_benchmark,
    results_table,
    require_package,
    everyday_model,  # noqa: F811
    tmp_path,
    implementation,
):
    workload, line = "one line from a cold start", "TOMORROW DOCTOR APPOINTMENT ME HAVE"
    command = GIGR_SCRIPT + PRINT_PEAK_MEMORY, "translate", "everyday-en"
    if implementation != "gigr":
        require_package("ctranslate2")
        translator = everyday_model.translator
        translator.models[0].save(tmp_path)
        (tokens,) = BaselineModel(translator).export_to_ctranslate2([line], tmp_path, "int8")
        command, line = (CTRANSLATE2_SCRIPT + PRINT_PEAK_MEMORY, tmp_path), " ".join(tokens)
    text, peak_kilobytes = run_python(*command, line=line).splitlines()
    assert text
    run_benchmark(
        workload,
        implementation,
        lambda: run_python(*command, line=line),
        11,
        targets={"CTranslate2": 0.5},
    )
    results_table.set_bounds(workload, max_value=0.4)
    max_megabytes = 120 if implementation == "gigr" else None
    results_table.add_metric(
        f"{workload}: memory of {implementation}",
        int(peak_kilobytes) / 1024,
        "MB",
        max_value=max_megabytes,
    )


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_parse_command_time(run_benchmark, aslg, tmp_path, extension):
    (tmp_path / "in.txt").write_text("\n".join(aslg.train.glosses), encoding="utf-8")
    arguments = "--input", tmp_path / "in.txt", "--output", tmp_path / f"out.{extension}"
    run_benchmark(
        f"gigr parse, {aslg.name} to {extension}",
        "gigr",
        lambda: run_python(GIGR_SCRIPT, "parse", *arguments),
    )


def test_batch_indexing_time(run_benchmark, aslg):
    def count_graphs():
        batch = parse_batch(aslg.train.glosses)
        return sum(len(batch[index]) for index in range(len(batch)))

    run_benchmark(f"batch[i] over {aslg.name}", "gigr", count_graphs, 3)
