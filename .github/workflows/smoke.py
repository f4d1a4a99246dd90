"""Smoke-tests an installed wheel outside the checkout. `--train` also tests training."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import gigr

MODEL_DIRECTORY = Path(__file__).resolve().parents[2] / "tests" / "stored" / "format-2"


def run_cli(*arguments: str | Path, line: str = "") -> str:
    """Run `gigr` with `arguments` and `line` as standard input, and return its output."""
    executable = shutil.which("gigr", path=sysconfig.get_path("scripts"))
    assert executable, "the wheel did not install the `gigr` executable"
    return subprocess.check_output([executable, *arguments], input=line, encoding="utf-8")


def main(output_directory: Path) -> None:
    """Run the checks, and write any trained model under `output_directory`."""
    assert (Path(gigr.__file__).parent / "kernels" / "fused.py").is_file()
    assert gigr.parse_batch(["IX-2P-WAKE-UP HOUSE"]).root.tolist() == [2, 4]
    assert "translate" in run_cli("--help")
    assert json.loads(run_cli("parse", "--json", line="SCHÖN\n"))["glosses"][0]["gloss"] == "SCHÖN"
    assert run_cli("translate", MODEL_DIRECTORY, line="IX-3P SEE RICE\n") == "They see rice.\n"
    assert run_cli("translate", "everyday-en", line="ME DONT-KNOW\n") == "I don't know.\n"
    if "--train" in sys.argv:
        run_cli("train", "--max-steps", "10", "--out", output_directory / "model")
        assert run_cli("translate", output_directory / "model", line="IX-1P HUNGRY\n").endswith(
            "\n"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
