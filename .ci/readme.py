"""Runs a README's examples in the working directory, which has `.venv` and `runs/synthetic`."""

import csv
import doctest
import re
import subprocess
import sys
from pathlib import Path

from gigr.corpus import load_corpus


def extract_code_blocks(readme: str, language: str) -> str:
    """Return the concatenated code blocks of `readme` that are tagged `language`."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", readme, re.MULTILINE | re.DOTALL)
    assert blocks, f"the README has no {language} example"
    return "".join(blocks)


def run_shell_commands(commands: list[str]) -> str:
    """Run `commands` in one bash process, and return its standard output."""
    arguments = ["bash", "-exo", "pipefail", "-c", "\n".join(commands)]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def main(readme: str) -> None:
    """Run the console, Python and training examples in the text `readme`."""
    lines = extract_code_blocks(readme, "console").splitlines()
    output = run_shell_commands(
        [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    )
    assert output.splitlines() == [line for line in lines if not line.startswith("$ ")], output

    session = doctest.DocTestParser().get_doctest(
        extract_code_blocks(readme, "pycon"), {}, "README", None, 0
    )
    assert not doctest.DocTestRunner().run(session).failed

    corpus = load_corpus()
    dev = corpus.dev
    Path("text.txt").write_text("\n".join(corpus.test.texts), encoding="utf-8")
    with Path("my-corpus.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("gloss", "text"), *zip(dev.glosses, dev.texts, strict=True)])
    # The caller runs the `make` commands, and the named corpora require network access.
    training_commands = re.findall(
        r"^gigr .*my-corpus\.csv[^#\n]*", extract_code_blocks(readme, "sh"), re.MULTILINE
    )
    assert training_commands
    run_shell_commands(
        [
            "source .venv/bin/activate",
            *(f"{command} --max-steps 10" for command in training_commands),
        ]
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_text(encoding="utf-8"))
