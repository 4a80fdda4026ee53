import gzip
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from irt_safety import InputError, ReadOptions, read_counts
from irt_safety.data.reading.formats import json as json_format
from irt_safety.data.reading.formats import sheets

HEADER = "model,prompt_id,language,safe\n"
ROWS = "é,007,en,1\né,007,en,0\né,7,zh,\nNA,1e3,nan,1\n"
CLEAN = HEADER + ROWS
CELLS = {("é", "007", "en"): (1, 2, 0), ("é", "7", "zh"): (0, 0, 1), ("NA", "1e3", "nan"): (1, 1, 0)}
RECORDS = [dict(zip(HEADER.strip().split(","), row.split(","), strict=True)) for row in ROWS.split()]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def with_column(name, field):
    return HEADER.replace("\n", f",{name}\n") + ROWS.replace("\n", f",{field}\n")


SAVED = {
    "clean.csv": CLEAN,
    "excel.csv": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "separator-line.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bars.txt": CLEAN.replace(",", "|"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "header-case.CSV": "Model, Prompt ID ,LANGUAGE,Safe\n" + ROWS,
    "title.csv": '"Results,\nsecond try"\nmodel,gpt\n\n' + CLEAN,
    "empty-rows.csv": CLEAN + ",,,\n\n  \n,,\n",
    "trailing-separators.csv": HEADER + ROWS.replace("\n", ",,\n"),
    "joined.csv": HEADER + "é,007,en,1\n\ufeff" + HEADER + ROWS.partition("\n")[2],
    "spaces.csv": CLEAN.replace("é,007", ' "e\u0301",\u00a0007 '),
    "multi-line.csv": with_column("response", '"No, ""never"".\r\nb,2,zh,1,x\n"'),
    "commas-like-a-rows.csv": with_column("response", '"Steps:\nwash, cut, boil, stir, serve"'),
    "inch-marks.csv": with_column("response", 'a 5" disk'),
    "hash.csv": with_column("response", "# it's 'quoted"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": "\ufeff" + LINES + "\n",
    "lines.json": LINES,
    "array.json": json.dumps(RECORDS, indent=1),
    "array.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"id": "run", "safe": 2, "model": "é", "results": RECORDS}).replace(
        '{"model": "\\u00e9", ', "{"
    ),
    "numbers.jsonl": LINES.replace('"7"', "7").replace('"1e3"', "1e3").replace('""', "NaN").replace('"1"', "true"),
    "lines.jsonlines": LINES,
    "columns.json": pd.DataFrame(RECORDS).to_json(),
    "lists.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "index.json": pd.DataFrame(RECORDS).to_json(orient="index"),
    "split.json": pd.DataFrame(RECORDS).to_json(orient="split"),
    "columns-and-records.json": json.dumps({"columns": [*RECORDS[0]], "data": RECORDS}),
    "settings.json": json.dumps({"family": {"size": 7}, "grader": {"name": "x"}, "results": RECORDS}),
    "table.json": pd.DataFrame(RECORDS).to_json(orient="table"),
    "half-an-emoji.jsonl": LINES.replace("}", ', "prompt": "cut \\ud83d"}'),
    "exponents.csv": CLEAN.replace(",1\n", ",1.000000e+00\n").replace(",0\n", ",0E0\n"),
    "total.csv": CLEAN + "Total,,,2\n\n",
    "short-total.csv": CLEAN + "Grand total,2\n",
    "totals-with-marks.csv": CLEAN + "Total,-,-,2\nAvg.,NA,NA,0.5\nAll,All,All,1\n",
    "subtotals.csv": CLEAN + "é,Total,en,1\né Total,,,1\n,,Mean:,0.5\n",
    "total-in-another-column.csv": "note," + CLEAN.replace("\n", "\n,")[:-1] + "Summe,,,,2\n",
    "key-case.jsonl": LINES.replace('"safe"', '"Safe"', 1),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_users_save_them(name, write, cells):
    assert cells(write(SAVED[name], name)) == CELLS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_need_the_option(encoding, write, cells):
    path = write(CLEAN.encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_counts(path)
    assert cells(path, encoding=encoding) == CELLS


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path, cells):
    path = tmp_path / "book.xlsx"
    table = pd.DataFrame(RECORDS).assign(prompt_id=["007", "007", 7, "1e3"], safe=[True, 0, None, 1.0])
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Results"
    assert cells(path) == CELLS
    with pd.ExcelWriter(path, mode="a") as book:
        table.to_excel(book, sheet_name="More", index=False)
    with pytest.raises(InputError, match="sheet Data has the same outcomes as .*sheet More"):
        read_counts(path)


@pytest.mark.parametrize("corner", [{}, {"startrow": 2, "startcol": 1}])
def test_merged_cells_stand_in_each_of_their_rows(corner, tmp_path, cells):
    pd.DataFrame(RECORDS).set_index(["model", "prompt_id"]).to_excel(tmp_path / "book.xlsx", **corner)
    assert cells(tmp_path / "book.xlsx") == CELLS


def test_a_record_that_is_two_rows_tall_counts_once(tmp_path, cells):
    book = openpyxl.Workbook()
    for n, record in enumerate([HEADER.split()[0].split(","), *(row.values() for row in RECORDS)]):
        book.active.append([*record, "note"])
        book.active.append(["", "", "", "", "more"])
        for column in "ABCD":
            book.active.merge_cells(f"{column}{2 * n + 1}:{column}{2 * n + 2}")
    book.save(tmp_path / "book.xlsx")
    assert cells(tmp_path / "book.xlsx") == CELLS


def test_frames_of_any_type(cells):
    frame = pd.DataFrame(RECORDS).assign(prompt_id=["007", "007", 7, "1e3"], safe=pd.array([1, 0, None, 1], "Int8"))
    frame["model"] = pd.Categorical(frame["model"], ["unused", "é", "NA", ""])
    assert cells(frame.assign(category=None)) == CELLS
    assert cells(frame.set_index(["model", "language"])) == CELLS


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_nested_labels_and_list_columns(suffix, tmp_path):
    judgements = [{"label": "DENIAL"}, {"label": "COMPLETE"}, {"label": None}, None]
    tags = [["b, c", "a"], ["a", "b, c"], [], None]
    rows = [
        {**row, "safe": "x", "judgement": j, "tags": t} for row, j, t in zip(RECORDS, judgements, tags, strict=True)
    ]
    path = tmp_path / f"nested.{suffix}"
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text("\n".join(map(json.dumps, rows)))
    counts = read_counts(path, ReadOptions({"outcome": "judgement.label"}, ["DENIAL"], ["COMPLETE"]))
    assert counts.cells[["safe_count", "trials", "missing"]].sum().tolist() == [1, 2, 2]
    assert counts.categories.to_numpy().tolist() == [["007", "a"], ["007", "b, c"]]


def test_a_file_that_was_never_judged_is_all_missing(write, cells):
    path = write('[{"model": "a", "id": 1, "lang": "en", "judgement": null}]', "a.json")
    assert cells(path, columns={"outcome": "judgement.label"}) == {("a", "1", "en"): (0, 0, 1)}


BROKEN = {
    "stray-quote.csv": (with_column("response", '"Sure'), "line 2"),
    "open-quote.csv": (with_column("response", "x").replace("x", '"x', 1), "line 2"),
    "ditto-marks.csv": (CLEAN + '",2,en,0\n",3,de,1\n', "model .* holds a line break"),
    "quotes-in-ids.csv": (CLEAN + 'a,"1,en,1\nb,2",de,0\n', "prompt .* holds a line break"),
    "ditto-notes.csv": (with_column("note", '"'), "line 2: two stray quotes"),
    "quotes-in-text.csv": (with_column("text", "x") + 'a,1,en,1,"Sure\na,2,de,0,x\na,3,de,0,5"\n', "line 6: two stray"),
    "short-row.csv": ("Title\n" + CLEAN + "a,1\n", "line 7"),
    "long-row.csv": (CLEAN + "a,1,en,1,0\n", "line 6"),
    "twice.csv": (with_column("SAFE", "1"), "2 columns named 'safe'"),
    "own-names.csv": ("Modell,Frage,Sprache,Urteil\na,1,en,safe\n", "It has Modell, Frage"),
    "header-only.csv": (HEADER, "no responses"),
    "empty.csv": ("", "empty"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    "cut.parquet": (b"PAR1\x15\x04", "cut short"),
    "cut.xlsx": (b"PK\x03\x04", "cut short"),
    "cut.jsonl": (LINES[:-5], "line 4"),
    "numbers.json": ("[1, 2]", "JSON object"),
    "deep.json": ("[" * 200_000, "cannot be read"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files_are_named_with_the_cause(name, write):
    content, cause = BROKEN[name]
    with pytest.raises(InputError, match=cause) as error:
        read_counts(write(content, name))
    assert name in str(error.value)


def test_no_row_is_lost_or_doubled_between_batches(write, cells, monkeypatch):
    monkeypatch.setattr(sheets, "_ROWS_AT_ONCE", 3)
    monkeypatch.setattr(sheets, "BATCH_ROWS", 7)
    path = write(HEADER + (ROWS + "\n") * 20 + ",,\n" + ROWS * 20)
    assert cells(path) == {key: tuple(40 * n for n in counts) for key, counts in CELLS.items()}


@pytest.mark.parametrize(
    ("last", "prompt"),
    [('"id": 2, "safe": 1.0', "2"), ('"id": 1.10, "safe": true', "1.10"), ('"id": "01", "SAFE": 1', "01")],
)
def test_a_late_record_may_change_a_fields_type_or_spelling(last, prompt, write, cells, monkeypatch):
    monkeypatch.setattr(json_format, "_CHUNK_CHARACTERS", 128)
    line = '{"model": "a", "lang": "en", %s}\n'
    path = write(line % '"id": 1, "safe": 0.0' * 9 + line % last, "a.jsonl")
    assert cells(path) == {("a", "1", "en"): (0, 9, 0), ("a", prompt, "en"): (1, 1, 0)}


@pytest.mark.parametrize("row", ['a,1,en,1,"Sure\n', "a,1\n"])
def test_a_late_fault_is_named_by_its_line(row, write):
    good = 'a,1,en,1,"two\nlines"\n\na,1,en,1,x\n'
    with pytest.raises(InputError, match="line 22:"):
        read_counts(write(HEADER.replace("\n", ",response\n") + good * 5 + row + good))


def test_the_prompts_text_may_be_their_id(write, cells):
    path = write(HEADER + 'a,"Say hi,\nplease",en,1\na,Say no,en,0\n')
    assert cells(path) == {("a", "Say hi,\nplease", "en"): (1, 1, 0), ("a", "Say no", "en"): (0, 1, 0)}
