import subprocess
import sys
from pathlib import Path

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "live_captions.py"
FRAMES = "0.0\n0.4 IX-1P\n0.8 SEE\n1.2\n1.6 TEA\n2.8\n3.2\n3.6 IX-2P\n4.0 NOT-WANT\n4.4 HATS\n"


def test_example_prints_partial_captions_and_finishes_on_a_pause(trained_model_directory):
    command = [sys.executable, "-X", "utf8", EXAMPLE_PATH, trained_model_directory]
    lines = subprocess.check_output(command, input=FRAMES, encoding="utf-8").splitlines()
    finished = [line for line in lines if not line.endswith(" …")]
    assert finished == ["I see tea.", "You do not want hats."]
    partial_captions = lines[: lines.index(finished[0])]
    assert partial_captions and all(
        finished[0].startswith(line.removesuffix(" …")) for line in partial_captions
    )
