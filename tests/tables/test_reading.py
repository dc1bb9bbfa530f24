import io
import random
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

from locum import LocumError, LocumWarning, read_table
from locum.tables import Reading, table_pieces, text, write_csv

NAMES = ["mach", "débit", "alloy", "cl"]


def runs(rows):
    rng = np.random.default_rng(0)
    values = [rng.random(rows), rng.normal(0, 1e4, rows), np.resize(["steel", "ti"], rows), rng.normal(size=rows)]
    return pd.DataFrame(dict(zip(NAMES, values, strict=True)))


def with_line(content, number, line):
    lines = content.split("\n")
    return "\n".join([*lines[:number], line, *lines[number:]])


def fortran(frame):
    return frame.to_csv(index=False, float_format=lambda value: f"{value:.17E}".replace("E", "D"))


REWRITES = {
    "clean": lambda f: f.to_csv(index=False),
    "tabs": lambda f: f.to_csv(index=False, sep="\t"),
    "bars": lambda f: f.to_csv(index=False, sep="|"),
    "spaces": lambda f: f.to_csv(index=False, sep=" ").replace(" ", "   "),
    "padded": lambda f: f.to_csv(index=False).replace(",", " ,  "),
    "quoted": lambda f: f.to_csv(index=False, quoting=1),
    "quoted and padded": lambda f: f.to_csv(index=False, quoting=1).replace(",", " , "),
    "decimal commas": lambda f: f.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda f: f.to_csv(index=False, decimal=","),
    "decimal commas and spaces": lambda f: f.to_csv(index=False, sep=" ", decimal=","),
    "fortran": fortran,
    "typographic minus": lambda f: f.to_csv(index=False).replace(",-", ",−"),
    "windows": lambda f: f.to_csv(index=False, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda f: f.to_csv(index=False, lineterminator="\r"),
    "bom": lambda f: f.to_csv(index=False).encode("utf-8-sig"),
    "utf-16": lambda f: f.to_csv(index=False, sep="\t").encode("utf-16"),
    "decomposed accent": lambda f: f.to_csv(index=False).replace("é", "e\u0301"),
    "title": lambda f: "Wing study 3, run at 12 m/s\n\n" + f.to_csv(index=False),
    "spreadsheet title": lambda f: "Wing study,,,\nVersion,3,,\n,,,\n" + f.to_csv(index=False),
    "separator line": lambda f: "sep=;\n" + f.to_csv(index=False, sep=";"),
    "group titles": lambda f: "inputs,,,outputs\n" + f.to_csv(index=False),
    "header in comment": lambda f: "# solver 4.2\n# step: 1 2 3\n#\n# " + f.to_csv(index=False, sep=" "),
    "units": lambda f: with_line(f.to_csv(index=False), 1, "-,m3/s,,-"),
    "units with ones": lambda f: with_line(f.to_csv(index=False), 1, "1,m3/s,1,1"),
    "units in brackets": lambda f: with_line(f.to_csv(index=False), 1, "[Ma],[cumec],[name],[coefficient]"),
    "ruled": lambda f: with_line(f.to_csv(index=False, sep=" "), 1, "---- ----- ----- --"),
    "late comment": lambda f: with_line(f.to_csv(index=False), len(f) - 1, '# restart, after, 5" mesh'),
    "late blank": lambda f: with_line(f.to_csv(index=False), len(f) - 1, " "),
    "joined files": lambda f: with_line(f.to_csv(index=False), len(f) - 1, ",".join(NAMES)),
    "empty edges": lambda f: "".join(f",{line},\n" for line in f.to_csv(index=False).splitlines()) + ",,,,,\n",
}


@pytest.mark.parametrize("rows", [4, 150])  # longer files are split by Arrow
@pytest.mark.parametrize("form", REWRITES)
def test_every_form_gives_the_same_bits(read, form, rows):
    pd.testing.assert_frame_equal(read(REWRITES[form](runs(rows))), runs(rows), check_exact=True)


def test_floats_of_any_size_are_written_and_read_exactly(read):
    bits = np.random.default_rng(1).integers(0, 2**64, 3000, dtype=np.uint64).view(float)
    frame = pd.DataFrame({"x": bits[np.isfinite(bits)]})
    stream = io.BytesIO()
    write_csv(stream, frame)
    assert [float(line) for line in stream.getvalue().split()[1:]] == frame["x"].tolist()
    assert read(stream.getvalue())["x"].tolist() == frame["x"].tolist()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n#N/A,1\n2,\n3,-nan(ind)\n", {"x": [np.nan, 2, 3], "y": [1, np.nan, np.nan]}),
        ("x,y\nnan,nan\n2,3\n", {"x": [np.nan, 2], "y": [np.nan, 3]}),
        ("x y\n1.5-101 1d2\n", {"x": [1.5e-101], "y": [100.0]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x,y\n1,5\n2,25\n", {"x": [1, 2], "y": [5, 25]}),
        ("x;y\n1.234,5;1,250\n", {"x": [1234.5], "y": [1.25]}),
        ('x,y\n"1,234.5",1.250\n"2,000",1\n', {"x": [1234.5, 2000], "y": [1.25, 1]}),
        ("kind,n\nA,1\nB,2\n", {"kind": ["A", "B"], "n": [1, 2]}),
        ("damper,y\nNone,1\nNA,2\noil,3\n", {"damper": ["None", "NA", "oil"], "y": [1, 2, 3]}),
        ("on,y\nTRUE,1\nfalse,2\n", {"on": [True, False], "y": [1, 2]}),
        ("alloy,finish\nsteel,matt\n", {"alloy": ["steel"], "finish": ["matt"]}),
        ("mach,100,200\n0.5,1,2\n0.6,3,4\n", {"mach": [0.5, 0.6], "100": [1, 3], "200": [2, 4]}),
        ("h (ft, input), t (lbf, output)\n1, 2\n", {"h (ft, input)": [1], "t (lbf, output)": [2]}),
        ("% k    Wave speed (m/s)\n1    2+3i\n", {"k": [1], "Wave speed (m/s)": [2 + 3j]}),
        ("a [deg] cl [-]\n1 2\n", {"a [deg]": [1], "cl [-]": [2]}),
        ("name  x\nDP 1  5\nDP 2  6\n", {"name": ["DP 1", "DP 2"], "x": [5, 6]}),
        ("name\tx\ncase 1\t5\n", {"name": ["case 1"], "x": [5]}),
        ('note,x\n"two\n# lines",1\n"6,2\nb,3\n', {"note": ["two\n# lines", '"6', "b"], "x": [1, 2, 3]}),
        (" 1 1 fixed Re\n Ncrit = 9\n\n a b\n -- ---\n 1 2\n 3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("x y z\n 1.5E+00-2.5E-01-3.5E+00\n 1 2 3\n", {"x": [1.5, 1], "y": [-0.25, 2], "z": [-3.5, 3]}),
        ("x,y,note\n1,2\n3,4,odd\n", {"x": [1, 3], "y": [2, 4], "note": [None, "odd"]}),
        (
            "alloy,x,y\nsteel,NA,NA\nti,1,2\nti,3,4\n",
            {"alloy": ["steel", "ti", "ti"], "x": [np.nan, 1, 3], "y": [np.nan, 2, 4]},
        ),
        ("a = 1\nb = 2\nc = 3\nx y z\n1 2 3\n", {"x": [1], "y": [2], "z": [3]}),
        ("x,y\n(1.5),2.5-\n(0.5),3.5\n", {"x": [-1.5, -0.5], "y": [-2.5, 3.5]}),
        ("x y z\n1 * .\n2 -1.#IND00 3\n3 4 5\n", {"x": [1, 2, 3], "y": [np.nan, np.nan, 4], "z": [np.nan, 3, 5]}),
        ("x y\n1 2 # run again\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("# Columns: x y\n1 2\n", {"x": [1], "y": [2]}),
        ('#VARIABLES = "x","y"\n1 2\n', {"x": [1], "y": [2]}),
        ("x, y\n1 2\n", {"x": [1], "y": [2]}),
        ("# x y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x y\n1,5 2\n3,5 4\n", {"x": [1.5, 3.5], "y": [2, 4]}),
        ("Zone 1 at Mach=0.8\nx y\n1 2\n", {"x": [1], "y": [2]}),
        (" Blade no Tip gap\n -------- -------\n  1  0.5\n", {"Blade no": [1], "Tip gap": [0.5]}),
        ("x y\n+1.5E+00+2.5E-01\n+2.5E+00-1.5E-01\n", {"x": [1.5, 2.5], "y": [0.25, -0.15]}),
        ("x y\n1.250-3 2.500+02\n", {"x": [0.00125], "y": [250.0]}),
        ("r E\nÅ eV\n1 2\n", {"r": [1], "E": [2]}),
        ("# x y\n1 5\n2 6\n\n# mesh refined\n3 7\n", {"x": [1, 2, 3], "y": [5, 6, 7]}),
        ("id,x\n9007199254740993,1\n", {"id": [9007199254740993], "x": [1]}),
    ],
)
def test_particular_spellings(read, content, expected):
    pd.testing.assert_frame_equal(read(content), pd.DataFrame(expected), check_exact=True)


@pytest.mark.parametrize(
    ("content", "notice", "expected"),
    [
        ("x,y\n7,1.5,2\n8,2.5,3\n", "taken for a label", {"x": [1.5, 2.5], "y": [2, 3]}),
        ("x y\n1 0.5 2\n2 1.5 3\n", "taken for a label", {"x": [0.5, 1.5], "y": [2, 3]}),
        ("    x  y\n0 0.5  2\n4 1.5  3\n", "taken for a label", {"x": [0.5, 1.5], "y": [2, 3]}),
        ("x,y,z\n1,2,30\n4,6\n7,8,90\n", "lines 3 lack", {"x": [1, 4, 7], "y": [2, 6, 8], "z": [30, np.nan, 90]}),
        ("x,y,z\n1,2\n4,6,5\n7,8\n", "lines 2, 4 lack", {"x": [1, 4, 7], "y": [2, 6, 8], "z": [np.nan, 5, np.nan]}),
        ("1,2\n3,4\n", "column1", {"column1": [1, 3], "column2": [2, 4]}),
        ("x,y,z\n1,2,3\n4,5", r"line 3\) is cut short", {"x": [1], "y": [2], "z": [3]}),
        ("x,y,z\nleft,right,top\n1,2,3\n", "Line 1 has a name for each", {"left": [1], "right": [2], "top": [3]}),
        ("x,y\n1,2\nsolver diverged\n3,4\n", "lines 3 are", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,2\n#3,4\n", "lines 3 are", {"x": [1], "y": [2]}),
        ("run,y\na,2\nb,4\nTotal,6\n", "'Total'", {"run": ["a", "b"], "y": [2, 4]}),
        ("x,y\n1 mm,2\n3 mm,4\n", "numbers in mm", {"x": [1.0, 3.0], "y": [2, 4]}),
        ("# x y\n1 2\n# x z\n3 4\n", "2 tables", {"x": [3], "z": [4]}),
        ("Re low\nx,y\n1,2\nRe high\nx,y\n3,4\n", "lines 4 are", {"x": [1, 3], "y": [2, 4]}),
        ("lo,hi\n0,9\nx,y,z\n1,2,3\n4,5,6\n", "2 tables", {"x": [1, 4], "y": [2, 5], "z": [3, 6]}),
        ('"x" "y"\n"1" 0.5 2\n"2" 1.5 3\n', "taken for a label", {"x": [0.5, 1.5], "y": [2, 3]}),
    ],
)
def test_what_is_assumed_or_left_out_is_said(read, content, notice, expected):
    with pytest.warns(LocumWarning, match=notice):
        pd.testing.assert_frame_equal(read(content), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "holds no table"),
        ("x,y\n1,2\n3,oops\n5,6\n", "line 3, column 'y': 'oops' is not a number"),
        ("x,y\noops,2\n3,4\n5,6\n", "line 2, column 'x': 'oops'"),
        ("x,y\n1,failed\n2,failed\n3,failed\n4,1\n5,2\n", "line 2, column 'y': 'failed'"),
        ("x,y\n" + "1,2\n" * 99 + "3,oops\n", "line 101, column 'y'"),
        ("x,y\n1 mm,2\n3 m,4\n5 mm,6\n", "line 3, column 'x': '3 m'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "line 3 has 2 cells"),
        ("x,y,z\n1,2,30\n4,60\n7,8,90\n", "line 3 has 2 cells"),
        ("x,y\n1,2\n7,3\n\nWarning,diverging\n4,4\n5,5\n6,6\n", "several tables"),
        ("x,y,z\n1,2\n4,6\n", "line 2 has 2 cells"),
        ("x y z\n1 2 3\n4 5 6\n7.00100.00 9\n", "line 4 has 2 cells"),
        ("alpha cl\n0 0.5 7\n1 0.6 8\n", "line 2 has 3 cells"),
        ("step y\n101 0.5 7\n102 0.6 8\n", "line 2 has 3 cells"),
        ("t u v\n0 (1.5 2)\n1 (2.5 2)\n2 (3.5 2)\n", r"'\(1.5' is not a number"),
        ("x y z\n1 2 3\n4 diverged\n7 8 9\n", "line 3 has 2 cells"),
        ("x y z\n1 2 3\n4.00100.00200.00\n7 8 9\n", "line 3 has 1 cells"),
        ("x y z\n1 2 3 4 5 6\n", "line 2 has 6 cells where the header has 3"),
        ("step,y\n1,0.5,7\n2,0.6,8\n", "line 2 has 3 cells"),
        ("a cl\n# Re low\n0 1\n2 3\n# Re high\n0 4\n2 5\n", "starts over in line 6"),
        ("x,y\n1,2\nx,y,z\n3,4,5\n6,7,8\n", "header changes from x, y to x, y, z above line 4"),
        ("x,y\n1,2\n3,4\n\nstat,mean\n2,3\n", "several tables"),
        ("x y\n1 2\n\nsolver restarted\n3 4\n5 6\n", "several tables"),
        ("x,y\ns,N\n1,2\nx,y\ns,kN\n3,4\n", "unit of y changes above line 6"),
        ("x,y\n1,0.5\n2,1.5\n3,2.5\n4,error A\n5,error B\n6,error C\n", "line 5, column 'y'"),
        ("x\ty\n1,234\t1\n", "could be 1.234 or 1234"),
        ("x;y\n12.000;0,5\n", "could be 12.000 or 12000"),
        ("x,x\n1,2\n", "ambiguous"),
        (b"\x7fELF\x02\0\0\0\x01abc", "not a text table"),
        (b"\xd0\xcf\x11\xe0 and so on", "Save it as plain xlsx"),
        (b"PK\x03\x04 cut off", "damaged"),
        (b"PAR1 cut off", "damaged"),
    ],
)
def test_doubt_is_an_error_that_names_the_cause(read, content, message):
    with pytest.raises(LocumError, match=message):
        read(content)


def test_each_remedy_works(read):
    assert read("x\ty\n1,234\t1\n", decimal=".")["x"].tolist() == [1234]
    assert read("x\ty\n1,234\t1\n", decimal=",")["x"].tolist() == [1.234]
    assert read("x,y\n1,oops\n2,-9.99e2\n3,4\n", missing=["OOPS", -999])["y"].isna().tolist() == [1, 1, 0]
    assert read("a,y\n6061,1\n7075,2\nsteel,3\n", text="A")["a"].tolist() == ["6061", "7075", "steel"]
    assert list(read("x,y\n1,oops\n2,3\n4,5\n", columns=[" X "])) == ["x"]
    assert read("x:y\n1:2\n", separator=":")["y"].tolist() == [2]
    with pytest.raises(LocumError, match="Did you mean 'mach'"):
        read("mach,y\n1,2\n", columns=["mahc"])


def history(start, end, separator=" "):
    return "".join(f"{i}{separator}{i}.25{separator}{i}.5\n" for i in range(start, end))


@pytest.mark.filterwarnings("ignore::locum.LocumWarning")
@pytest.mark.parametrize("separator", [" ", ","])
@pytest.mark.parametrize("mark", ["", "# "])
@pytest.mark.parametrize("between", ["", "\n", "# restart\n", "Restarting from checkpoint\n", "Restart at 52\n"])
def test_a_header_repeated_after_a_restart_loses_no_row(read, between, mark, separator):
    header = mark + separator.join(["step", "lift", "drag"]) + "\n"
    table = read(header + history(0, 52, separator) + between + header + history(52, 60, separator))
    assert table.to_dict("list") == {
        "step": list(range(60)),
        "lift": [i + 0.25 for i in range(60)],
        "drag": [i + 0.5 for i in range(60)],
    }


def test_parts_are_joined_by_name_and_can_be_chosen(read):
    content = "x,y\n1,10\n2,20\ny,x\n30,3\n"
    assert read(content).to_dict("list") == {"y": [10, 20, 30], "x": [1, 2, 3]}
    assert read(content, block=1).to_dict("list") == {"x": [1, 2], "y": [10, 20]}
    assert read("x,y\n1,10\nx,z\n2,5\n", block="all").fillna(0).to_dict("list") == {
        "x": [1, 2],
        "z": [0, 5],
        "y": [10, 0],
    }


def test_sweeps_that_a_column_tells_apart_are_one_table(read):
    assert len(read("a,mach,cl\n0,0.3,1\n2,0.3,2\n# faster\n0,0.6,3\n2,0.6,4\n")) == 4


def test_workbook_with_notes_a_title_and_an_offset(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("runs")
    for row in [[None, "Study"], [], [None, "x", "y"], [None, "mm", "N"], [None, 1.234, "2,5"], [None, 3, "#N/A"]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    frame = read_table(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"x": [1.234, 3], "y": [2.5, np.nan]}))
    assert frame.attrs["units"] == {"x": "mm", "y": "N"}
    for row in [["u"], [7]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(LocumWarning, match="'runs' is read"):
        read_table(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", sheet=1)["u"].tolist() == [7]


def test_parquet(tmp_path):
    runs(9).set_axis(list("abcdefghi")).to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), runs(9), check_exact=True)


@pytest.mark.parametrize("form", ["title", "old mac", "windows", "units", "late comment", "spaces", "utf-16"])
def test_pieces_make_up_the_whole(tmp_path, monkeypatch, form):
    monkeypatch.setattr(text, "_PIECE_BYTES", 2000)
    content = REWRITES[form](runs(150))
    path = tmp_path / "a.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    pieces = list(table_pieces(path, Reading()))
    assert len(pieces) > 3 or form == "utf-16"
    whole = pd.concat([piece.frame() for piece in pieces], ignore_index=True)
    pd.testing.assert_frame_equal(whole, runs(150), check_exact=True)
    lines = np.concatenate([piece.lines for piece in pieces])
    assert lines.tolist() == text.text_table(path.read_bytes(), "", Reading()).lines.tolist()


def test_text_stays_text_in_a_spreadsheet_and_reads_back(read):
    notes = ["=1+1", "@SUM(A1)", "-x", 'a,"b"', "# c", "d;=2"]
    stream = io.BytesIO()
    write_csv(stream, {"=name": notes, "y": -np.arange(6)})
    written = pd.read_csv(io.BytesIO(stream.getvalue()))
    assert written["'=name"].tolist() == ["'=1+1", "'@SUM(A1)", "'-x", *notes[3:]]
    assert read(stream.getvalue()).to_dict("list") == {"=name": notes, "y": [0, -1, -2, -3, -4, -5]}


def damaged(content, rng):
    scraps = [*'",;\t \n\r#%([-.e1\0', "nan", "1,5", "\n\n", "x,y\n", "1e999", "３", "1+2i", " mm", "Total"]
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.choice([1, 2, 5, 20])):
        at = rng.randrange(len(content) + 1)
        content[at : at + rng.choice([0, 0, 1, 5, 60])] = rng.choice(scraps).encode() * rng.choice([0, 1, 1, 3])
    return bytes(content)


def test_damaged_files_are_read_or_refused(read):
    rng = random.Random(0)
    originals = [rewrite(runs(rows)) for rewrite in REWRITES.values() for rows in (2, 30)]
    outcomes = set()
    for _ in range(300):
        with warnings.catch_warnings(action="ignore", category=LocumWarning):
            try:
                outcomes.add(type(read(damaged(rng.choice(originals), rng))))
            except LocumError:
                outcomes.add(LocumError)
    assert outcomes == {pd.DataFrame, LocumError}
