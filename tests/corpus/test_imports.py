import subprocess
import sys


def test_corpus_import_does_not_load_format_libraries():
    code = "import sys, gigr.corpus; print(*{'pyarrow', 'fastexcel', 'sacrebleu'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
