"""Reads a JSON job, then translates it with CTranslate2 once per input line and prints the time.

It runs in a separate process because CTranslate2 also sets PyTorch's thread count, and selects its
GEMM backend at import time.
"""

import json
import sys
from time import perf_counter

sys.modules["torch"] = sys.modules["transformers"] = None  # ctranslate2.converters imports them.
import ctranslate2  # noqa: E402

job = json.loads(sys.stdin.readline())
translator = ctranslate2.Translator(**job["translator_options"])
for _ in sys.stdin:
    start = perf_counter()
    results = [
        result
        for batch in job["batches"]
        for result in translator.translate_batch(batch, **job["search_options"])
    ]
    seconds = perf_counter() - start
    token_ids = [[*map(int, result.hypotheses[0])] for result in results]
    print(json.dumps([seconds, token_ids]), flush=True)
