"""The command line interface: argument handling and output only, with one module per command."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from importlib.metadata import version

from cyclopts import App, Parameter

from gigr.errors import GigrError, require_extra
from gigr.signals import defer_signals
from gigr.text.atomic_write import annotate_write_errors

# Allocations between garbage collections. Python's default threshold makes imports much slower.
_GC_THRESHOLD = 100_000

app = App(
    name="gigr",
    help="Parse sign-language glosses into graphs, and translate them into text.",
    version=lambda: version("gigr"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
# Commands are imported lazily, so the top-level help cannot read their docstrings.
_COMMAND_SUMMARIES = {
    "train": "Train a translator and score it, or resume an interrupted run.",
    "translate": "Translate gloss lines or a recogniser's output, or draft ELAN files.",
    "serve": "Translate over HTTP, with the LibreTranslate API and a web page.",
    "evaluate": "Score models or hypothesis files, and compare each with the first.",
    "parse": "Parse glosses into graphs, and draw them or save them.",
    "inspect": "Report corpus statistics, and problems that would bias a model or its scores.",
    "export": "Export a model and its card for distribution, without sentences or paths.",
    "experiment": "Run one of the paper's studies with several seeds.",
}
for command, summary in _COMMAND_SUMMARIES.items():
    app.command(f"gigr.cli.{command}:{command}", name=command, help=summary)


class _StderrHandler(logging.Handler):
    """Prints records to the current `sys.stderr`, which a progress bar may have redirected."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def _skip_final_gc() -> None:
    """Skip the garbage collection at exit, which takes a tenth of a short command's run time.

    It is retained if torch is loaded, because Triton would otherwise report leaked objects.
    """
    if "torch" not in sys.modules:
        gc.freeze()


def _run_command(arguments: list[str] | None) -> int | None:
    try:
        return app(arguments)
    except ImportError as error:
        # cyclopts wraps a command's failed import, which hides the missing package's name.
        if isinstance(error.__cause__, ModuleNotFoundError):
            raise error.__cause__ from None
        raise


def _can_flush_stdout() -> bool:
    try:
        sys.stdout.flush()
    except OSError:
        return False
    return True


def _discard_stdout() -> None:
    """Redirect standard output to the null device, because Python flushes it again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments` (by default `sys.argv[1:]`), and return its exit status."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(_skip_final_gc)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # All output is UTF-8, regardless of the locale.
    log = logging.getLogger("gigr")
    log.handlers = [_StderrHandler()]
    log.setLevel(logging.INFO)
    try:
        # Unwinding the stack on SIGTERM deletes partially written files.
        with defer_signals(signal.SIGTERM, unwind=True), require_extra("this command"):
            status = _run_command(arguments)
        with annotate_write_errors("standard output"):
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_stdout()
        return 0
    except KeyboardInterrupt:
        return 130
    except (GigrError, OSError) as error:
        if isinstance(error, OSError) and error.filename is None and not _can_flush_stdout():
            error.filename = "standard output"
            _discard_stdout()
        print(f"error: {error}", file=sys.stderr)
        return 1
    return status or 0
