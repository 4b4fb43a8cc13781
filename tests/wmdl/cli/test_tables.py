import gzip
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from wmdl.cli.tables import Reader
from wmdl.data.columns import read_numbers
from wmdl.data.limits import LIMITS

HEADER, BODY = "y,site\n", "1.5,Zürich\n-2,01\n,Oslo\n"
CLEAN = HEADER + BODY
FRAME = pd.DataFrame({"y": [1.5, -2, np.nan], "site": ["Zürich", "01", "Oslo"]})


def read(path, **options):
    return Reader(**options).read(path, ["y", "site"], ["site"]).frame


def assert_clean(frame):
    np.testing.assert_array_equal(read_numbers(frame.y), FRAME.y)
    assert list(frame.site) == list(FRAME.site)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeff" + CLEAN,
        '\ufeff"y","site"\n' + BODY,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "y,site\r\n1.5,Zürich\n-2,01\r,Oslo\r\n",
        '"My trial" of 2024\n' + CLEAN,
        CLEAN.replace("\n", "\n\n") + ",\n \n",
        CLEAN.replace("\n", ",\n"),
        "My trial\n\n" + CLEAN,
        "My trial,\n,\n" + CLEAN,
        "Trial, 2024\n" + CLEAN.replace(",", ";"),
        " Y ,SITE\n" + BODY,
        "y,Place\n,site\n" + BODY,
        "Result,Place\n" + CLEAN,
        'y,site,note\n"1.5",Zürich,"a,\n""b"""\n-2,01,#\nn/a,Oslo,\'\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert_clean(read(tmp_path / "a.csv"))


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16"])
def test_other_encodings(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read(tmp_path / "a.csv")
    assert_clean(read(tmp_path / "a.csv", encoding=encoding))


def test_windows_1252_is_not_latin_1(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"y,site\n1,\x8aibenik \x80\n")
    assert list(read(tmp_path / "a.csv", encoding="windows-1252").site) == ["Šibenik €"]


@pytest.mark.parametrize("seed", range(5))
def test_any_table_survives_being_written(tmp_path, seed):
    rng = np.random.default_rng(seed)
    sites = ["x" + "".join(rng.choice(list('ab,;"\n \t'), 4)) for _ in range(1200)]
    table = pd.DataFrame({"site": sites, "y": rng.normal(size=1200)})
    table.loc[rng.integers(1200, size=3), "y"] = np.nan
    table.to_csv(tmp_path / "a.csv", index=False, sep=",;\t|"[seed % 4], na_rep="null")
    frame = read(tmp_path / "a.csv")
    assert list(frame.site) == sites
    np.testing.assert_array_equal(read_numbers(frame.y), table.y)


def test_an_old_excel_workbook():
    path = Path(__file__).with_name("titled.xls")  # FRAME below a title, and a merged cell
    assert_clean(read(path))
    assert list(Reader().read(path, ["ward"]).frame.ward) == ["A", "A", "B"]


def test_an_opendocument_workbook(tmp_path):
    def cell(value):
        if isinstance(value, str):
            body = f' office:value-type="string"><text:p>{value}</text:p>'
        else:
            body = ">" if np.isnan(value) else f' office:value-type="float" office:value="{value}">'
        return f"<table:table-cell{body}</table:table-cell>"

    rows = [["My trial"], list(FRAME), *FRAME.to_numpy()]
    table = "".join(f"<table:table-row>{''.join(map(cell, r))}</table:table-row>" for r in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="data">{table}</table:table>')
    assert_clean(read(tmp_path / "a.ods"))


def test_a_sheet_with_only_a_header(tmp_path):
    FRAME[:0].to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match="no rows"):
        read(tmp_path / "a.xlsx")


def test_parquet_and_gzip(tmp_path):
    duckdb.from_df(FRAME).write_parquet(str(tmp_path / "a.parquet"))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(read(tmp_path / "a.parquet"))
    assert_clean(read(tmp_path / "a.csv.gz"))


def test_the_sheet_with_the_columns_is_found_but_never_guessed(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"read me": ["notes"]}).to_excel(book, sheet_name="notes")
        pd.DataFrame().to_excel(book, sheet_name="blank")
        FRAME.to_excel(book, sheet_name="data", startrow=3, startcol=1, index=False)
    assert_clean(read(path))
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[:1].to_excel(book, sheet_name="old")
    with pytest.raises(ValueError, match="Sheets 'data', 'old'"):
        read(path)
    assert_clean(read(path, sheet="data"))


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="data", startrow=1, startcol=1, index=False)
        book.sheets["data"].merge_cells("C3:C4")
    assert list(read(tmp_path / "a.xlsx").site) == ["Zürich", "Zürich", "Oslo"]


@pytest.mark.parametrize("names", [["y", "site"], ["y"], ["site"]])
def test_a_header_of_two_rows(tmp_path, names):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.assign(ward=1).to_excel(book, sheet_name="data", startrow=1, index=False)
        sheet = book.sheets["data"]
        sheet["A1"], sheet["B1"] = "y", "Place"
        sheet.merge_cells("A1:A2")
        sheet.merge_cells("B1:C1")
    frame = Reader().read(tmp_path / "a.xlsx", names).frame
    pd.testing.assert_frame_equal(frame, FRAME[names].set_axis([1, 2, 3]), check_dtype=False)


def test_a_row_of_data_is_not_taken_into_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("y,status\n1,site\n2,other\n")
    assert read(tmp_path / "a.csv").to_dict("list") == {"y": [1, 2]}


def test_a_file_name_is_not_a_pattern(tmp_path):
    (tmp_path / "o'a[1].csv").write_bytes(CLEAN.encode())
    (tmp_path / "o'a1.csv").write_text(HEADER + "9,x\n")
    assert_clean(read(tmp_path / "o'a[1].csv"))


def test_a_bad_cell_far_down_is_reported_as_written(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "1,a\n" * 30_000 + "high,a\n")
    with pytest.raises(ValueError, match="row 30001: 'high'"):
        read_numbers(read(tmp_path / "a.csv").y)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "\n \n", "no header|empty"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv", "y,y,site\n1,2,a\n", "More than one column is named 'y'"),
        ("a.csv", CLEAN + "1,5,Oslo\n", "Row 4 has more fields"),
        ("a.csv", CLEAN + "Total 3\n", "Row 4 has fewer fields"),
        ("a.csv", HEADER + BODY * 10_000 + "1,5,Oslo\n", "Row 30001 has more fields"),
        ("a.csv", HEADER + '1,"a\nb"\n' * 30_000 + '2,"c\n3,d\n', "Row 30001 .* quotation"),
        ("a.csv", HEADER + '1,"a\n2,b\n3,"c"\n', "Row 1 .* quotation"),
        ("a.csv", CLEAN.replace(",", ":"), "--separator"),
        ("a.csv.gz", CLEAN, "cannot be read"),
        ("a.csv", CLEAN + '1,"Oslo\n' + BODY, "quot"),
        ("a.csv", CLEAN * 10_000 + '"1,Oslo\n' + BODY, "quot"),
        ("a.xlsx", CLEAN, "cannot be read"),
        ("a.parquet", CLEAN, "cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_files_lose_no_rows_silently(tmp_path, name, text, message):
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name)


def test_too_many_rows_are_refused_without_reading_on(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "rows", 1000)
    (tmp_path / "a.csv").write_text(HEADER + "1,a\n" * 1_000_000 + "an error, if reached,,,x\n")
    with pytest.raises(ValueError, match="more than 1,000 rows"):
        read(tmp_path / "a.csv")
