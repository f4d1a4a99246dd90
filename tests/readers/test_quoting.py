import csv
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.samples import HEADER

from gigr.corpus import clean_glosses
from gigr.errors import GigrError


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(*[st.text('AB ,;"\n\u2028').map("A{}".format)] * 2), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_csv_writer_output_round_trips(read_pairs, write_file, pairs, delimiter):
    expected = [tuple(map(clean_glosses, pair)) for pair in pairs]
    assert read_pairs(write_file("a.csv", [HEADER, *pairs], delimiter=delimiter)) == expected


def test_unmatched_quotes_do_not_merge_rows(read_pairs, write_file):
    path = write_file("a.tsv", 'gloss\ttext\n"A\tone\nB\ttwo\nC 5"\tthree\n"D\tfour\n')
    assert read_pairs(path) == [('"A', "one"), ("B", "two"), ('C 5"', "three"), ('"D', "four")]


def test_quoted_line_break_becomes_space(read_pairs, write_file):
    path = write_file("a.tsv", 'gloss\ttext\tid\nA\t"one\ntwo"\t1\n')
    assert read_pairs(path) == [("A", "one two")]


DIALECTS = [
    {"delimiter": delimiter, "lineterminator": terminator, **style}
    for delimiter in ",;\t|"
    for terminator in ("\r\n", "\n", "\r")
    for style in (
        {"quoting": csv.QUOTE_MINIMAL},
        {"quoting": csv.QUOTE_ALL},
        {"quoting": csv.QUOTE_NONNUMERIC},
        {"quoting": csv.QUOTE_ALL, "quotechar": "'"},
        {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"},
        {"quoting": csv.QUOTE_NONE, "escapechar": "\\"},
    )
]
SIGNS = ["DOG", "IX-1P", "GO++", 'DCL:B"FLAT"', '5"', '"WOW"', "A|B", "NULL", "船"]
WORDS = ["the", "Yes,", "so;", '"so"', '"', '24"', "it's", "a|b", "café", "no.", "\n"]


def generate_table(rng, dialect):
    """Return a shuffled header and random rows that `dialect` can write."""
    header = ["gloss", "text", "id", "signer"][: rng.randint(2, 4)]
    rng.shuffle(header)
    # LF is omitted from CR-terminated files, where it could be read as the line terminator.
    words = WORDS[:-1] if dialect["lineterminator"] == "\r" else WORDS

    def generate_row(number):
        gloss = " ".join(rng.choices(SIGNS, k=rng.randint(1, 3)))
        text = " ".join([*rng.choices(words, k=rng.randrange(5)), "then", rng.choice(words)])
        cells = {"gloss": gloss, "text": text, "id": number, "signer": rng.choice(["Ann", ""])}
        return [cells[name] for name in header]

    return header, [generate_row(number) for number in range(rng.randint(1, 6))]


@pytest.mark.parametrize("seed", range(4))
def test_all_dialects_round_trip_and_corruption_is_never_misread(read_pairs, write_file, seed):
    rng = random.Random(seed)
    for dialect in DIALECTS:
        header, rows = generate_table(rng, dialect)
        sides = header.index("gloss"), header.index("text")
        pairs = [tuple(clean_glosses(row[side]) for side in sides) for row in rows]
        valid_content = write_file("a.csv", [header, *rows], **dialect).read_bytes().decode()
        assert read_pairs(write_file("a.csv", valid_content)) == pairs, valid_content
        del rng.choice(rows)[rng.randrange(len(header))]
        corrupt_contents = [write_file("a.csv", [header, *rows], **dialect).read_bytes().decode()]
        # With an escape character or single quotes, deleting a double quote only changes the text.
        if not {"escapechar", "quotechar"} & set(dialect):
            quote_offsets = [
                offset for offset, character in enumerate(valid_content) if character == '"'
            ]
            corrupt_contents += [
                valid_content[:offset] + valid_content[offset + 1 :]
                for offset in rng.sample(quote_offsets, min(4, len(quote_offsets)))
            ]
        for content in corrupt_contents:
            try:
                actual_pairs = read_pairs(write_file("a.csv", content))
            except GigrError as error:
                assert "line" in str(error), content
            else:
                assert actual_pairs == pairs, content


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('A,"Hello she said.\nB,b\nC,It is 24"\nD,d\n', "lines 2 to 4: a quote opens"),
        ('A, "Hello.\nB, It is 24"\n', "lines 2 to 3: a quote opens"),
        ('A,a\nB,"\nC,"\n', "lines 3 to 4: .*ditto marks"),
        ('A\ta\nB\t"\nC\t"\n', "line 3: .*ditto mark"),
        ('A,a\nB,"\n', "line 3: .*ditto mark"),
        ('A,"cut sho', "line 2: a quote is unmatched"),
        ('"A" ,"a"\n', "line 2: a quote is unmatched"),
    ],
)
def test_unmatched_quote_error_names_lines(read_pairs, write_file, rows, message):
    header = "gloss\ttext\n" if "\t" in rows else "gloss,text\n"
    with pytest.raises(GigrError, match=message):
        read_pairs(write_file("a.csv", header + rows))


def test_unmatched_quote_is_literal_without_quoted_cells(read_pairs, write_file):
    assert read_pairs(write_file("a.csv", 'gloss,text\nA,It is 24"\n')) == [("A", 'It is 24"')]


def test_quoted_cell_may_exceed_csv_field_limit(read_pairs, write_file):
    text = "a, b" * 50_000
    assert read_pairs(write_file("a.csv", [HEADER, ("A", text)])) == [("A", text)]
    assert csv.field_size_limit() < len(text)
