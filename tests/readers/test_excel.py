import datetime

import pytest
import xlsxwriter
from support.samples import HEADER, PAIRS

from gigr.corpus import ReadOptions, load_corpus
from gigr.errors import GigrError


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(
        path, {"strings_to_formulas": False, "default_date_format": "d-mmm"}
    ) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return path


def test_workbook_skips_title_and_unrelated_sheets(read_pairs, tmp_path, caplog):
    typed_rows = [({"TRUE": True, "119": 119}.get(gloss, gloss), text) for gloss, text in PAIRS]
    rows = [[], ["My corpus"], HEADER, *typed_rows, [], ["LAST"]]
    assert (
        read_pairs(write_workbook(tmp_path / "a.xlsx", notes=[["by", "us"]], pairs=rows, blank=[]))
        == PAIRS
    )
    assert "skipped the sheets 'notes', 'blank'" in caplog.text
    assert "1 row with no text (row 14)" in caplog.text


def test_sheet_names_define_splits(tmp_path):
    sheets = {
        name: [HEADER, pair] for name, pair in zip(("Test", "val", "train"), PAIRS, strict=False)
    }
    corpus = load_corpus(write_workbook(tmp_path / "a.xlsx", **sheets))
    assert [split.glosses for split in corpus.splits.values()] == [
        [pair[0]] for pair in PAIRS[2::-1]
    ]


def test_date_in_gloss_column_is_rejected(read_pairs, tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", pairs=[HEADER, (datetime.date(2024, 1, 2), "one two")]
    )
    with pytest.raises(GigrError, match=r"row 2: .* date"):
        read_pairs(path)


def write_formatted_cell(path, cell, value, number_format):
    """Write a table at C3, and `value` with `number_format` in `cell`. Return `path`."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("C3", [*HEADER, "notes"])
        sheet.write_row("C4", ["HALF", "half"])
        sheet.write(cell, value, workbook.add_format({"num_format": number_format}))
    return path


@pytest.mark.parametrize(
    ("value", "number_format", "expected_text"),
    [
        (0.5, "0%", "50%"),
        (0.5, 9, "50%"),
        (0.073, "0.00%", "7.3%"),
        (False, 0, "FALSE"),
        (7, 1, "7"),
    ],
)
def test_cell_is_read_as_entered(read_pairs, tmp_path, value, number_format, expected_text):
    assert read_pairs(write_formatted_cell(tmp_path / "a.xlsx", "D4", value, number_format)) == [
        ("HALF", expected_text)
    ]


@pytest.mark.parametrize("number_format", ["$0.00", "000", "# ?/?", "h:mm"])
def test_formatted_number_is_rejected_only_in_selected_columns(read_pairs, tmp_path, number_format):
    assert read_pairs(write_formatted_cell(tmp_path / "a.xlsx", "E4", 7, number_format)) == [
        ("HALF", "half")
    ]
    with pytest.raises(GigrError, match=r"row 4: 'text' contains .*, a date or a formatted number"):
        read_pairs(write_formatted_cell(tmp_path / "a.xlsx", "D4", 7, number_format))


def test_distant_cell_exceeds_limit_unless_empty(read_pairs, tmp_path):
    assert read_pairs(write_formatted_cell(tmp_path / "a.xlsx", "XFD1048576", None, "0")) == [
        ("HALF", "half")
    ]
    with pytest.raises(GigrError, match=r"the cell XFD1048576 .* 10,000,000 cells"):
        read_pairs(write_formatted_cell(tmp_path / "a.xlsx", "XFD1048576", "x", "0"))


def test_date_column_works_with_split_by(tmp_path):
    rows = [(*pair, datetime.date(2024, 1, 1 + index % 3)) for index, pair in enumerate(PAIRS)]
    path = write_workbook(tmp_path / "a.xlsx", pairs=[(*HEADER, "day"), *rows])
    assert list(map(len, load_corpus(path, ReadOptions(split_by="day")).splits.values())) == [3] * 3
