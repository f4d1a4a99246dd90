import re
import subprocess
import sys

HELP_SCRIPT = """
import sys
from gigr.cli import main
main(["--help"])
print("imported:", *[name for name in sys.modules if name.startswith("gigr.cli.")])
"""


def test_help_describes_commands_without_importing_them():
    stdout = subprocess.check_output([sys.executable, "-c", HELP_SCRIPT], encoding="utf-8")
    for command in ("train", "translate", "serve", "evaluate", "parse", "inspect", "export"):
        assert re.search(rf"{command} +[A-Z]\w+ ", stdout)
    assert stdout.endswith("imported:\n")


def test_command_reports_missing_package():
    code = "import sys; sys.modules['pydantic'] = None; from gigr.cli import main; main(['train'])"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert process.stderr.startswith("error: this command requires the package pydantic")
