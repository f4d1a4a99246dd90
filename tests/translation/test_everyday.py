"""The bundled model."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import gigr
from gigr.evaluation import score
from gigr.serialization.model_directory import resolve_model_directory

DEV_SET_PATH = Path(__file__).parents[2] / "benches" / "everyday" / "dev.tsv"


@pytest.fixture(scope="module")
def translator():
    return gigr.load("everyday-en")


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("TOMORROW DOCTOR APPOINTMENT ME HAVE", "I have a doctor's appointment tomorrow."),
        ("YOU DEAF YOU?", "Are you deaf?"),
        ("PT:POSS2SG NAME WHAT", "What's your name?"),
        ("ME DONT-KNOW", "I don't know."),
        ("ME WON\u2019T GO", "I won't go."),
        ("ME HUNGRY [headshake]", "I'm not hungry."),
        ("MY NAME J O H N", "My name is John."),
        ("YESTERDAY fs-ANNA 3 BOOK BUY", "Anna bought 3 books yesterday."),
        ("ME HAVE SEVEN CAT AND 25 DOG", "I have seven cats and 25 dogs."),
        ("IX-1p LIVE fs-ŁÓDŹ", "I live in Łódź."),
    ],
)
def test_bundled_model_translates_without_warnings(translator, line, text):
    (result,) = translator.results([line])
    assert (result.text, result.warnings) == (text, [])
    assert result.confidence > 0.7


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("STOP, DON'T TOUCH ME", "Stop. Don't touch me."),
        ("NO, CALL POLICE", "No. Call the police."),
        ("TEACHER READ BOOK NOT.", "The teacher didn't read the book."),
        ("ME UNDERSTAND [hs]", "I don't understand."),
        ("[ME UNDERSTAND]neg", "I don't understand."),
        ("ME UNDERSTAND-[neg]", "I don't understand."),
        ("ME COFFEE LIKE [head shake]", "I don't like coffee."),
        ("SHE NOT HAVE CAR [headshake]", "She doesn't have a car."),
        ("WE DONOT SMOKE", "We don't smoke."),
        ("YOUR NAME wh-q", "What's your name?"),
        ("YOU HUNGRY [y/n]", "Are you hungry?"),
        ("BUS LATE QM-wig", "Is the bus late?"),
        ("PIZZA (topic) ME LIKE", "I like pizza."),
        ("ME LIKE M-I-L-K", "I like milk."),
        ("ME LEARN ASL", "I'm learning ASL."),
        ("MY SON AGE_3", "My son is age 3."),
        ("MY BLOOD TYPE A-NEG", "My blood type is A negative."),
        ("ME HAVE TYPE-2 DIABETES", "I have type 2 diabetes."),
        ("ME TAKE 250 MG EVERY 6 HOUR", "I take 250 mg every 6 hours."),
        ("MY SISTER AGE 73. SHE TIRED.", "My sister's age is 73. She's tired."),
        ("MY PHONE NUMBER 020 7946 0018", "My phone number is 020 7946 0018."),
        ("PLEASE CALL FIVE FIVE FOUR SEVEN ZERO TWO THREE", "Please call 5547023."),
        ("MY EMAIL blue-fox@example.org", "My email is blue-fox@example.org."),
        ("VISIT WWW.EXAMPLE.COM", "Visit www.example.com."),
    ],
)
def test_bundled_model_reads_textbook_notation(translator, line, text):
    assert translator.translate([line]) == [text]


@pytest.mark.parametrize("separator", ["-", " "])
def test_fingerspelled_letters_are_read_as_their_word(translator, separator):
    references = [row.split("\t")[1] for row in DEV_SET_PATH.read_text("utf-8").splitlines()[1:]]
    word_counts = Counter(re.findall(r"\b[a-z]{4,}\b(?!')", " ".join(references)))
    words = [word for word, _ in word_counts.most_common(250)]
    assert len(words) == 250
    for word in words:
        (gloss,) = translator.preprocessor.normalize_glosses(separator.join(word.upper()))
        assert [span.word.lower() for span in gloss.spans] == [word]


def test_bundled_model_reaches_its_dev_score(translator):
    rows = [row.split("\t") for row in DEV_SET_PATH.read_text("utf-8").splitlines()[1:]]
    texts = [result.text for result in translator.results([row[0] for row in rows])]
    assert score(texts, [row[1] for row in rows], "13a")["chrF++"].value > 78


def test_bundled_model_is_small_and_its_card_credits_sources():
    model_directory = resolve_model_directory(Path("everyday-en"))
    card = (model_directory / "README.md").read_text("utf-8")
    assert sum(file.stat().st_size for file in model_directory.iterdir()) < 15e6
    assert all(phrase in card for phrase in ("Tatoeba", "Common Voice", "from no signer"))


def test_local_directory_takes_precedence_over_bundled_model(
    trained_model_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained_model_directory, "everyday-en")
    assert gigr.load("everyday-en").facts.pairs["train"] == 230
