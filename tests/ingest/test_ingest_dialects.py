"""Text as people save it gives the tensor of the clean file, or a message that names the cause."""

import codecs
import re
import unicodedata

import numpy as np
import pytest
from ingest_support import cells, read

from bigott.errors import BigottError, DataError
from bigott.reading.options import MAX_LINE

SAMPLES = {
    "triplets": "anchor,closer,farther\n007,NA,1e3\nzoë,7,NA\n東京,12345678901234567890123,007\n",
    "odd-one-out": "odd,p,q\n1,2,3\n4,2,1\n3,1,5\n",
    "most-central": "1,2,3\n4,2,1\n3,1,5\n",
    "edges": "source,target,weight\n1,2,0.5\n2,30,-1.25\n30,1,1200\n",
    "hyperedges": "1,2\n2,3,40\n1,5,2,3\n",
    "ratings": "user,item,rating\nann,tea,4.5\nbob,tea,3\nann,rum,1\n",
    "entries": "1,2,3,0.5\n2,2,1,7\n4,1,1,2.25\n",
}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def after_first_line(extra):
    return lambda text: text.replace("\n", "\n" + extra, 1)


RESAVES = {
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " "),
    "aligned": each_line(lambda line: "".join(f"{cell:>26}" for cell in line.split(","))),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": lambda text: text.replace(",", " ").replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": str.rstrip,
    "comments": lambda text: "# made by hand, twice, today\n% sym\n" + after_first_line("# it's \"so\n")(text),
    "empty rows": lambda text: after_first_line("\n  \n")(text) + ",,\n\n",
    "padded": lambda text: text.replace(",", " , "),
    "space after commas": lambda text: text.replace(",", ", "),
    "quoted": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "quoted and padded": each_line(lambda line: ", ".join(f'"{cell}" ' for cell in line.split(","))),
    "trailing separator": each_line(lambda line: line + ","),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}
WITH_HEADER = {
    "title": lambda text: "Survey of May\n\n" + text,
    "padded title": lambda text: "Survey of May,,\n,,\n" + text,
    "capitals": lambda text: re.sub(r"^.*", lambda line: line[0].upper(), text),
    "index column": lambda text: "".join(f"{row or ''},{line}\n" for row, line in enumerate(text.splitlines())),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_resaved_files_give_the_same_tensor(tmp_path, kind):
    text = SAMPLES[kind]
    clean = cells(read(tmp_path, text, kind=kind))
    for name, resave in (RESAVES | (WITH_HEADER if text[0].isalpha() else {})).items():
        assert cells(read(tmp_path, resave(text), kind=kind)) == clean, name
    assert cells(read(tmp_path, text.encode("utf-16"), kind=kind, encoding="utf-16")) == clean


def test_ids_are_kept_as_typed_and_gaps_make_no_items(tmp_path):
    ids = read(tmp_path, SAMPLES["triplets"], kind="triplets").ids(0)
    assert list(ids) == ["007", "12345678901234567890123", "1e3", "7", "NA", "zoë", "東京"]
    assert list(read(tmp_path, "1000,9\n-3,10\n", kind="edges").ids(0)) == ["-3", "9", "10", "1000"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b\nb,c\n", {}, {("a", "b"): 1, ("b", "c"): 1}),
        ("node1,node2\nnode2,node3\n", {}, {("node1", "node2"): 1, ("node2", "node3"): 1}),
        ("p,q\nr,s\n", {"header": False}, {("p", "q"): 1, ("r", "s"): 1}),
        ("p,q\nr,s\n", {"header": True}, {("r", "s"): 1}),
        ("#From\tTo\n1\t2\n", {}, {("1", "2"): 1}),
        ("#made by hand\n1,2\n", {}, {("1", "2"): 1}),
        ("from,to\n#tea,#rum\n", {"comment": ""}, {("#tea", "#rum"): 1}),
        ("1,2\n#3,4\n", {"comment": "#"}, {("1", "2"): 1}),
        ("3 1\n1 2\n", {"skip": 1}, {("1", "2"): 1}),
        ("1:2\n", {"separator": ":"}, {("1", "2"): 1}),
        ("1 2\t3\n", {}, {("1", "2"): 3}),
        ('from,to\nNew York,"Doe, J"\n', {}, {("New York", "Doe, J"): 1}),
        ('from,to,note\n1,2,"two\nlines"\n2,1,\n', {}, {("1", "2"): 1, ("2", "1"): 1}),
        ("1;2;1,234\n", {"decimal": ","}, {("1", "2"): 1.234}),
        ("1;2;1,234\n", {"decimal": "."}, {("1", "2"): 1234}),
        ("1;2;1.234,5\n2;1;1.000\n", {}, {("1", "2"): 1234.5, ("2", "1"): 1000}),
        ("1;2;\u22121\u00a0200,5\n2;1;7 000\n", {}, {("1", "2"): -1200.5, ("2", "1"): 7000}),
        ("from,to\nzoë,b\n".encode("cp1252"), {"encoding": "cp1252"}, {("zoë", "b"): 1}),
    ],
)
def test_awkward_files(tmp_path, text, options, expected):
    assert cells(read(tmp_path, text, kind="edges", **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p,q\nr,s\n", "line 1: .* header or data.*--no-header"),
        ("from,to\nto,be\nfar,from\n", "line 1: .* header or data"),
        ("1,2\nsource,target\n3,4\n", "line 2 looks like a header.*--skip 1"),
        ("from,to\n1,2\nfrom,to\n3,4\n", "line 3: .* repeats the header"),
        ("from,to\n1,2\n#3,4\n", "line 3: .* comment or is an id.*--comment"),
        ("My graph\n1,2\n3,4\n", "line 1: .*--skip 1"),
        ("a|b,c\nc|b,a\n", "--separator"),
        ("1;2;1,234\n", "line 1: .* thousands separator.*--decimal"),
        ("1;2;1.234\n", "line 1: .* thousands separator.*--decimal"),
        ("1;2;1,5\n2;3;1.5\n", "line 2: .* decimal mark ','"),
        ("1,2,1\n\n3,4,nan\n", "line 3: 'nan' .* not a finite number"),
        ("1;2;3\n2;1;4 5\n", "line 2: '4 5' .* not a number"),
        ("1,2,1\n3,,1\n", "line 2: column 1 is empty"),
        ('from,to,note\n1,2,"open\n3,4,x\n5,6,y\n', "line 2: a quote is not closed"),
        ("from,to\nzoë,b\n".encode("cp1252"), "not utf-8 text.*--encoding"),
        (codecs.BOM_UTF16_LE + "1,2\n".encode("utf-16-le"), "--encoding"),
        ('{"edges": [[1, 2]]}', "is JSON"),
        ("", "no rows"),
        ("from,to\n", "no rows"),
        pytest.param("1,2\n" + "3" * (MAX_LINE + 1) + "\n", "line 2: longer than the limit", id="long line"),
    ],
)
def test_ambiguous_and_malformed_files(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, text, kind="edges")


@pytest.mark.parametrize("top", ["Contacts\n\n", "members\n", "Contacts,,\nfirst,second\n"])
@pytest.mark.parametrize("header", [None, True])
def test_words_above_numbered_hyperedges_are_not_members(tmp_path, top, header):
    rows = "5\n" + SAMPLES["hyperedges"]
    expected = cells(read(tmp_path, rows, kind="hyperedges"))
    assert cells(read(tmp_path, top + rows, kind="hyperedges", header=header)) == expected


def test_a_row_of_data_is_never_taken_for_the_header_that_was_promised(tmp_path):
    tensor = read(tmp_path, "members\nann,bob\ncy,dee\n", kind="hyperedges", header=True)
    assert list(tensor.ids(0)) == ["ann", "bob", "cy", "dee"]
    with pytest.raises(DataError, match=r"line 2: .* looks like data.*--skip 1"):
        read(tmp_path, "x,y,\n1,2,3\n2,1,4\n", kind="edges", header=True)


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(("row", "message"), [("1,2", "has 2"), ("1,2,3,4", "has 4"), ("1,2,x", "not a number")])
def test_a_bad_row_deep_in_a_file_is_named_by_its_line(tmp_path, separator, row, message):
    text = ("from,to,weight\n" + "1,2,3\n\n" * 20_000 + row + "\n1,2,3\n").replace(",", separator)
    with pytest.raises(DataError, match=rf"data\.csv, line 40002: .*{message}"):
        read(tmp_path, text, kind="edges", memory="4MB")


def test_irregular_lines_deep_in_a_file_lose_no_row(tmp_path):
    summaries = []
    irregular = ["# note\n", ",,\n", '1, "2",x\n', '1,2,"a\nb"\n', "1,2,,\n", "   \n"]
    text = "from,to,note\n" + "".join("1,2,x\n" * 6000 + line for line in irregular)
    assert cells(read(tmp_path, text, kind="edges", memory="1MB", report=summaries.append)) == {("1", "2"): 36_003}
    assert summaries[0].tallies["comment lines, passed over"] == 1


def test_likely_slips_in_ids_are_pointed_out(tmp_path):
    summaries = []
    read(tmp_path, "1,2\n3,4\n5,6\n7,1.0\n8,NaN\n", kind="edges", report=summaries.append)
    assert "'1' and '1.0' are two items" in str(summaries[0])
    assert "items too: '1.0', 'NaN'" in str(summaries[0])


@pytest.mark.parametrize(("one", "other"), [("1.00E+03", "1000"), ("007", "7"), ("Ann", "ann"), ("ann", "ann.")])
def test_ids_that_look_alike_stay_apart_and_are_pointed_out(tmp_path, one, other):
    summaries = []
    assert read(tmp_path, f"from,to\n{one},{other}\n", kind="edges", report=summaries.append).shape == (2, 2)
    assert f"{one!r} and {other!r} are two items" in str(summaries[0])


@pytest.mark.parametrize("kind", SAMPLES)
def test_mutations_give_a_tensor_or_an_error_that_was_raised_on_purpose(tmp_path, kind):
    rng = np.random.default_rng(0)
    alphabet = b'\n\r\t ,;|"#%.-e019a\x00\xff\xc3'
    tensors = 0
    for _ in range(150):
        data = bytearray(SAMPLES[kind].encode())
        for place in rng.integers(len(data), size=rng.integers(1, 5)):
            data[place : place + rng.integers(4)] = bytes(rng.choice(list(alphabet), rng.integers(3)).tolist())
        try:
            outcome = cells(read(tmp_path, bytes(data), kind=kind))
        except BigottError as error:
            outcome = str(error)
        assert outcome
        assert "Cannot read" not in outcome, bytes(data)
        tensors += isinstance(outcome, dict)
    assert tensors
