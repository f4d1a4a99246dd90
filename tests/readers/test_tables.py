import unicodedata

import pytest
from support.samples import HEADER, PAIRS

from gigr.corpus import load_corpus
from gigr.errors import GigrError

VALID_TSV = "gloss\ttext\n" + "".join(f"{gloss}\t{text}\n" for gloss, text in PAIRS)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [0, 1], ids=["minimal", "all"])
def test_all_delimiters_and_quoting_styles_are_read(read_pairs, write_file, delimiter, quoting):
    assert (
        read_pairs(write_file("a.csv", [HEADER, *PAIRS], delimiter=delimiter, quoting=quoting))
        == PAIRS
    )


@pytest.mark.parametrize(
    "content",
    {
        "clean": VALID_TSV,
        "byte-order mark": "\ufeff" + VALID_TSV,
        "CRLF": VALID_TSV.replace("\n", "\r\n"),
        "CR": VALID_TSV.replace("\n", "\r"),
        "no final newline": VALID_TSV.rstrip(),
        "title": "My corpus\n\n" + VALID_TSV,
        "title that names the fields": "Glosses of 2024, with English text\t\n" + VALID_TSV,
        "empty rows": VALID_TSV.replace("\n", "\n\n\t\n"),
        "header's case": VALID_TSV.replace("gloss\ttext", " GLOSS \tText"),
        "concatenated files": VALID_TSV.replace("NULL", "gloss\ttext\nNULL"),
        "decomposed": unicodedata.normalize("NFD", VALID_TSV),
        "no-break spaces": VALID_TSV.replace(" ", "\u00a0"),
        "zero-width spaces": VALID_TSV.replace(" ", " \u200b "),
        "fenced": f"Here it is:\n```tsv\n{VALID_TSV}```\nAnything else?\n",
        "pipes": VALID_TSV.replace("\t", "|"),
    }.items(),
    ids=lambda item: item[0],
)
def test_common_file_variants_yield_same_pairs(read_pairs, write_file, content):
    assert read_pairs(write_file("a.tsv", content[1])) == PAIRS


def test_title_with_comma_is_not_detected_as_header(read_pairs, write_file):
    rows = "ASL gloss corpus, with English text\nASL gloss,English text\n" + "A,a\n" * 5
    assert read_pairs(write_file("a.csv", rows + "GLOSS,sentence\n")) == [("A", "a")] * 5 + [
        ("GLOSS", "sentence")
    ]


@pytest.mark.parametrize(
    "header",
    [
        ("orth", "translation"),
        ("Gloss level sentence", "Word level sentence"),
        ("Glosses", "Chinese Sentences"),
        ("ID-gloss", "English"),
        ("DGS", "de"),
        ("src", "tgt"),
        ("target", "source"),
    ],
)
def test_fields_are_detected_in_any_order(read_pairs, write_file, header):
    rows = [(text, number, gloss, "x") for number, (gloss, text) in enumerate(PAIRS)]
    assert (
        read_pairs(
            write_file("a.csv", [(header[1], "sentence_id", header[0], "gloss count"), *rows])
        )
        == PAIRS
    )


def test_ambiguous_field_error_lists_candidates(read_pairs, write_file):
    path = write_file("a.csv", "gloss,English,German\nCAT,cat,Katze\n")
    with pytest.raises(GigrError, match=r"'English', 'German'.*--text-field"):
        read_pairs(path)
    assert read_pairs(path, text_field="german") == [("CAT", "Katze")]
    with pytest.raises(GigrError, match=r"'French' matches none of the columns 'gloss'"):
        read_pairs(path, text_field="French")


def test_numeric_column_is_not_detected_as_text(read_pairs, write_file):
    with pytest.raises(GigrError, match="--text-field"):
        read_pairs(write_file("a.csv", "sentence,gloss,Norsk\n1,KATT,en katt\n"))


def test_unknown_or_missing_header_requires_field_options(read_pairs, write_file):
    path = write_file("a.csv", "Title\nfoo,bar\nCAT,a cat\n")
    with pytest.raises(GigrError, match=r"line 2: .*'foo', 'bar'.*--gloss-field"):
        read_pairs(path)
    assert read_pairs(path, gloss_field="foo", text_field="bar") == [("CAT", "a cat")]
    headerless_path = write_file("b.tsv", VALID_TSV.partition("\n")[2])
    assert read_pairs(headerless_path, gloss_field="1", text_field="2") == PAIRS


def test_skipped_rows_are_logged_with_reason(read_pairs, write_file, caplog):
    assert read_pairs(write_file("a.csv", "gloss,text\nA,\nB,b\n,c\nD,\n\n")) == [("B", "b")]
    assert "2 lines with no text (lines 2, 5)" in caplog.text
    assert "1 line with no glosses (line 4)" in caplog.text
    assert "1 line with neither glosses nor text (line 6)" in caplog.text


def test_non_utf8_file_requires_encoding_option(read_pairs, write_file):
    for encoding, line in (("cp1252", 3), ("utf-16", 1)):
        path = write_file("a.tsv", VALID_TSV, encoding)
        with pytest.raises(GigrError, match=rf"a\.tsv, line {line}: .*--encoding"):
            read_pairs(path)
        assert read_pairs(path, encoding=encoding) == PAIRS
    with pytest.raises(GigrError, match="no such text encoding"):
        read_pairs(path, encoding="klingon")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "gloss,text\n", "is empty"),
        ("a.csv", "gloss,text\nA,one, two\n", "line 2: 3 cells, but the header has 2"),
        ("a.csv", "gloss,gloss,text\nA,B,c\n", "2 columns are named 'gloss'"),
        ("a.csv", "gloss,text,split\nA,a,train\nB,b,later\n", "line 3: the split 'later'"),
        (
            "a.jsonl",
            '{"gloss": "A", "text": "a"}\n{"gloss":\n',
            "line 2: invalid JSON: Expecting value",
        ),
        ("a.jsonl", '{"gloss": "A", "gloss": "B"}\n', "line 1: duplicate keys"),
        (
            "a.jsonl",
            '{"gloss": "\\ud800", "text": "a"}\n',
            "line 1: a string contains an unpaired surrogate",
        ),
        ("a.jsonl", '"A"\n', "line 1: expected glosses and text"),
        ("a.xlsx", "gloss,text\n", "cannot be read as a workbook"),
        ("a.parquet", "gloss,text\n", "cannot be read as Parquet"),
        ("a.eaf", "<ANNOTATION_DOCUMENT", "not a valid ELAN file"),
        ("a.pdf", "", "a corpus must be parallel text, or .csv"),
    ],
)
def test_invalid_file_error_names_file_and_reason(write_file, name, content, message):
    with pytest.raises(GigrError, match=f"{name}.*{message}"):
        load_corpus(write_file(name, content))


def test_unquoted_comma_is_rejected_before_empty_last_column(read_pairs, write_file):
    rows = "gloss,text,note\nA,a,\nB,b,seen\n"
    with pytest.raises(GigrError, match="line 4: 4 cells, but the header has 3"):
        read_pairs(write_file("a.csv", rows + "C,one, two,\n"))
    trailing_delimiter_content = "gloss,text,note\nA,a,,\nB,b,seen,\n"
    assert read_pairs(write_file("b.csv", trailing_delimiter_content)) == [("A", "a"), ("B", "b")]


def test_first_sentence_is_not_detected_as_header(read_pairs, write_file):
    pairs = [("IX-1P SPEAK ENGLISH", "I speak English."), ("B", "b")]
    assert read_pairs(write_file("a.csv", pairs), gloss_field="1", text_field="2") == pairs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,signer,gloss,text,notes\n1,S1,A,a,ok\n2,B,b,seen\n", "line 3: 4 cells, but .* has 5"),
        ("gloss\ttext\nA\ta\nB\n", "line 3: 1 cell, but the header has 2"),
        (
            "gloss,text,notes\nA,a,ok\nYES COME,Yes, I will.\n",
            "line 3: the text 'Yes' is likely split",
        ),
        ("text;gloss;notes\nYes; I will.;YES COME\n", "line 2: the text 'Yes' is likely split"),
        ("gloss,text,notes\nA,a,ok\nB,It costs 1,500 euros.\n", "line 3: the number before '500"),
        ("gloss,text,frames\nA,a,12\nB,I have 1,000\n", "line 3: the number before '000'"),
        ("gloss,text,notes\nA,a,\nHAVE 1,000,I have some.\n", "line 3: the number before '000'"),
        ("id,gloss,text\n1,A,a\nid,text,gloss\n2,b,B\n", "line 3: a second header"),
        ("gloss,text\nA,a\nEnglish,Gloss\nb,B\n", "line 3: a second header"),
        ("gloss,text\nA,a\nTranslation,Glosses\nb,B\n", "line 3: a second header"),
        (
            "gloss,text,notes\nY,Yes, I do.\nN,No, I don't.\n",
            "line 2: the text 'Yes' is likely split",
        ),
        ("gloss,text\nA,3 99 104\nB,8\n", "line 2: 'text' contains ids"),
        ("gloss,text\nDOG BARK,17\nCAT SLEEP,v2_18\n", "line 2: 'text' contains ids"),
        ("gloss,text\nDOG,clip_9\nCAT,clip_10\n", "line 2: 'text' contains ids"),
        ("gloss,text\nA,C:\\t\\a.txt\n", "line 2: 'text' contains ids or file paths"),
        ("A,a\nB,b\nC,c\nI GLOSS,i speak english\nD,d\n", "line 4: cannot identify"),
        (
            "sentence,gloss,meaning\nS01,A,a\nS02,B,b\n",
            "line 2: 'sentence' contains ids.*'meaning'",
        ),
        ("text,gloss,meaning\nclip_1,A B,a\nclip_2,B,b\n", "line 2: 'text' contains ids"),
        ("gloss,text\ng/one.npy,t/one.npy\n", "line 2: 'gloss' contains ids or file paths"),
        (
            "clip,gloss_path,text_path\nc,gloss/c1.npy,text/c1.npy\n",
            "line 1: cannot identify.*_path",
        ),
        ("DOG,A dog.\nI GLOSS,I speak English.\nCAT,A cat.\n", "line 1: cannot identify"),
        ("gloss,text\nI am hungry.,IX-1P HUNGRY\n", "line 2: .* the sides look swapped"),
        ("The boat is red.\nBOAT RED\n", "line 1: there is only one column.* alternate"),
    ],
)
def test_ambiguous_table_error_names_line(read_pairs, write_file, content, message):
    with pytest.raises(GigrError, match=message):
        read_pairs(write_file("a.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        "gloss,text,\nA,a\nB,b\n",
        "text, gloss, notes\na, A, x\n\nb, B, y\n",
        "sentence,gloss,English\nS01,A,a\nS02,B,b\n",
        "gloss,text\nA,a\n\ufeffGloss ,TEXT\nB,b\n",
    ],
)
def test_irregular_but_unambiguous_tables_are_read(read_pairs, write_file, content):
    assert read_pairs(write_file("a.csv", content)) == [("A", "a"), ("B", "b")]


def test_word_list_may_have_numeric_texts(read_pairs, write_file):
    assert read_pairs(write_file("a.csv", "gloss,text\nONE,1\nTWO,2\n")) == [
        ("ONE", "1"),
        ("TWO", "2"),
    ]


def test_exported_draft_column_requires_text_field(read_pairs, write_file):
    path = write_file("a.tsv", "Gloss\tMachine translation (gigr)\nDOG\tA cat.\n")
    with pytest.raises(GigrError, match="found no column for the text"):
        read_pairs(path)
    assert read_pairs(path, text_field="Machine translation (gigr)") == [("DOG", "A cat.")]


def test_uppercase_in_caseless_script_does_not_swap_sides(read_pairs):
    assert read_pairs([("电视 看", "我看TV。")]) == [("电视 看", "我看TV。")]


def test_field_options_override_swap_detection(read_pairs, write_file):
    path = write_file("a.csv", "gloss,text\ndog,A DOG.\n")
    assert read_pairs(path, gloss_field="gloss", text_field="text") == [("dog", "A DOG.")]


@pytest.mark.parametrize("header", ["", "gloss,Norsk\n", "Title\nGLOSS,TEXT\n"])
def test_columns_can_be_selected_by_number(read_pairs, write_file, header):
    path = write_file("a.csv", header + "ENGLISH LEARN,I learn it.\nGLOSS,English\nCAT,cat\n")
    expected = [("ENGLISH LEARN", "I learn it."), ("GLOSS", "English"), ("CAT", "cat")]
    assert read_pairs(path, gloss_field="1", text_field="2") == expected


def test_each_text_field_yields_separate_pairs(run_cli, write_file):
    path = write_file("a.csv", "gloss,English 1,English 2\nA|B,one,two\nC,three,\n")
    options = "--text-field", "English 1", "--text-field", "English 2", "--gloss-separator", "|"
    assert run_cli("inspect", path, "--pairs", *options)[1] == "A B\tone\nA B\ttwo\nC\tthree\n"


@pytest.mark.parametrize(
    "rows",
    [
        "gloss,text,frames\nA,a,12\nB 100,100 or 1,250\n",
        "gloss,text,frames\nB 100,100 or 1,250\n",
        'gloss,text,notes\nA,a,ok\nB 100,"100 or 1",250 frames\n',
    ],
)
def test_numbers_in_adjacent_cells_are_accepted(read_pairs, write_file, rows):
    assert read_pairs(write_file("a.csv", rows))[-1] == ("B 100", "100 or 1")


def test_path_columns_are_rejected_even_if_selected(read_pairs, write_file):
    path = write_file("a.csv", "id,gloss_path,text_path\ns1,g/1.npy,t/1.npy\ns2,g/2.npy,t/2.npy\n")
    with pytest.raises(GigrError, match="'2' contains ids or file paths"):
        read_pairs(path, gloss_field="2", text_field="3")
    with pytest.raises(GigrError, match="line 2: 'gloss_path' contains ids or file paths"):
        read_pairs(path, gloss_field="gloss_path", text_field="text_path")


@pytest.mark.parametrize("row", ["pointing\tPT", "Spanish\tESPAÑOL"])
@pytest.mark.parametrize("options", [(), ("--text-field", "Meaning")])
def test_language_name_gloss_is_not_detected_as_header(run_cli, write_file, row, options):
    rows = f"Meaning\tNL gloss\tNote\na vessel\tBOOT\t\n{row}\tthe gloss is short\n"
    stdout = run_cli(
        "inspect", write_file("a.tsv", rows), "--pairs", "--gloss-field", "NL gloss", *options
    )[1]
    assert [line.split("\t")[0] for line in stdout.splitlines()] == ["BOOT", row.split("\t")[1]]


@pytest.mark.parametrize("rows", ["BARCO,4\nESPAÑOL,1\n", "BARCO,1\nESPAÑOL,2\n"])
def test_column_number_does_not_match_cell_value(run_cli, write_file, rows):
    stdout = run_cli("inspect", write_file("a.csv", rows), "--pairs", "--gloss-field", 1)[1]
    assert stdout == "BARCO\t\nESPAÑOL\t\n"


def test_numbers_and_uppercase_languages_can_be_column_names(read_pairs, write_file):
    assert read_pairs(write_file("a.csv", "0,1\nA,a\n"), gloss_field="0", text_field="1") == [
        ("A", "a")
    ]
    assert read_pairs(write_file("a.csv", "gloss,1,2\nA,a,b\n"), text_field="2") == [("A", "b")]
    assert read_pairs(write_file("a.csv", "Title\ngloss,EN\nA,a\n")) == [("A", "a")]
