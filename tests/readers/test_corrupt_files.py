"""Reading a corrupt file returns pairs or raises GigrError, and no other exception."""

import random
from contextlib import suppress

import pytest
from support.eaf import build_eaf, build_signs

from gigr.corpus.loading import read_corpus
from gigr.errors import GigrError
from gigr.readers.clips import read_clips
from gigr.readers.options import TextOptional

VALID_FILES = {
    "a.csv": 'id,gloss,text,split\nc1,ME GO,"I go, now.",train\nc2,NO,No.,test\n',
    "a.txt": "0\tBOOK\n1\tCAFÉ\n",
    "a.ctm": ";; by hand\nc1 1 0.0 0.1 ME 0.5\nc1 1 0.1 0.1 GO 1\n",
    "a.json": '{"set": {"train": [{"gloss": ["ME"], "text": "I."}], "test": [["NO", "No."]]}}',
    "a.jsonl": '{"id": 1, "signs": [{"ME": 0.5}]}\n{"id": 2, "nbest": [{"gloss": "", "score": 0}]}',
    "a.conllu": "# text_en = I.\n1\tME" + "\t_" * 8,
    "a.eaf": build_eaf({"Gloss A": build_signs("ME GO"), "Translation A": [(0, 900, "I go.")]}),
}
FRAGMENTS = [*"\"',;\t\n\r []{}:<>-1é", "", "null", "1e999", "\\ud800", "gloss"]


@pytest.mark.parametrize("name", VALID_FILES)
def test_random_mutations_raise_only_gigr_error(write_file, name):
    rng = random.Random(0)
    for _ in range(100):
        content = VALID_FILES[name]
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(content))
            content = (
                content[:offset] + rng.choice(FRAGMENTS) + content[offset + rng.randrange(4) :]
            )
        path = write_file(name, content)
        with suppress(GigrError):
            read_corpus(path, TextOptional())
        with suppress(GigrError):
            list(read_clips(path))
