import pytest

from locum import LocumError, LocumWarning

HEAD = '# a comment\nTITLE = "nozzle"\nVARIABLES = "x", "wall p"\n'
TABLE = {"x": [0, 1, 2], "wall p": [7.5, 7.5, -2.5]}
ROWS = "0 7.5\n1 7.5\n2 -2.5\n"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROWS,
        'Written by the nozzle code\nVARIABLES "x" "wall p"\nZONE\n' + ROWS,
        HEAD + "ZONE I = 3, J = 1\n" + ROWS,
        HEAD + 'zone t="I=9, F=BLOCK"\n STRANDID=0\n i=3\n DT=(SINGLE SINGLE )\n' + ROWS.replace(" ", ", "),
        'VARIABLES = "x"\n"wall p"\nDATASETAUXDATA Mach="2"\nZONE I=3\nAUXDATA J="5"\n' + ROWS,
        "variables = \\\n'x' 'wall p'\n" + ROWS,
        HEAD + "ZONE I=3, DATAPACKING=BLOCK\n0 1\n2 7.5\n7.5 -2.5\n",
        HEAD + "ZONE I=3, F=BLOCK\n0, 1, 2, 2*7.5, -2.5\n",
        HEAD + "ZONE I=3, F=POINT\n0 7.5 1\n7.5 2-2.5\n",
        HEAD + "ZONE N=3, E=2, ZONETYPE=FELINESEG\n" + ROWS + "1 2\n2 3\n",
        HEAD + "ZONE N=3, E=1, F=FEBLOCK, ET=TRIANGLE\n0 1 2\n7.5 7.5 -2.5\n1 2 3\n",
        HEAD + "ZONE I=3\n" + ROWS + 'GEOMETRY X=0, Y=0, T=LINE\n1\n2\n0 0\n5 5\nTEXT X=1, Y=2, T="throat"\n',
    ],
)
def test_every_packing_gives_the_nodes(read, text):
    assert read(text).to_dict("list") == TABLE


def test_zones_are_joined_with_what_tells_them_apart(read):
    zones = [f'ZONE T="step {t}", I=3, SOLUTIONTIME={t}\n{ROWS}' for t in (0.5, 1.5)]
    assert read(HEAD + "".join(zones)).to_dict("list") == {
        **{name: 2 * values for name, values in TABLE.items()},
        "time": [0.5] * 3 + [1.5] * 3,
    }
    assert read(HEAD + "".join(zones), block=2).to_dict("list") == TABLE
    auxiliary = [f'ZONE I=3\nAUXDATA Mach="{mach}"\n{ROWS}' for mach in (2, 3)]
    assert read(HEAD + "".join(auxiliary))["Mach"].tolist() == [2, 2, 2, 3, 3, 3]


@pytest.mark.parametrize("sharing", ["VARSHARELIST=([1]=1)", "VARSHARELIST=([1])", "D=(1)"])
def test_a_shared_variable_comes_from_the_earlier_zone(read, sharing):
    text = f"{HEAD}ZONE I=3\n{ROWS}ZONE I=3, {sharing}\n4\n5\n6\n"
    assert read(text, block=2).to_dict("list") == {"x": [0, 1, 2], "wall p": [4, 5, 6]}


def test_a_passive_variable_has_no_values(read):
    table = read(HEAD + "ZONE I=2, PASSIVEVARLIST=[1]\n4\n5\n")
    assert table["x"].isna().all() and table["wall p"].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("zone", "values", "centres"),
    [
        ("I=3, J=2", "0 2 6 0 2 6\n10 20\n", [1, 4]),
        ("N=4, E=2, ZONETYPE=FETRIANGLE", "0 3 6 9\n10 20\n1 2 3\n2 3 4\n", [3, 6]),
        ("N=4, E=2, ZONETYPE=FEQUADRILATERAL", "0 3 6 9\n10 20\n1 2 3 3\n1 2 3 4\n", [3, 4.5]),
    ],
)
def test_cell_centred_variables_give_a_row_for_each_cell(read, zone, values, centres):
    with pytest.warns(LocumWarning, match="x are averaged"):
        table = read(f"{HEAD}ZONE {zone}, DATAPACKING=BLOCK\nVARLOCATION=([2]=CELLCENTERED)\n{values}")
    assert table.to_dict("list") == {"x": centres, "wall p": [10, 20]}


@pytest.mark.parametrize(
    ("zone", "message"),
    [
        ("ZONE I=4\n" + ROWS, "line 4 has 6 values, but its sizes call for 8"),
        ("ZONE I=2\n" + ROWS, "call for 4"),
        ("ZONE I=3\n0 1 2\n7.5 7.5 -2.5\n", "DATAPACKING"),
        ("ZONE N=3, E=2, ZONETYPE=FELINESEG\n0 7.5\n1 7.5\n1 2\n2 3\n", "connectivity"),
        ("ZONE I=3, VARSHARELIST=([1]=1)\n4\n5\n6\n", "does not precede"),
        ("ZONE I=many\n" + ROWS, "whole number for I"),
    ],
)
def test_a_zone_that_contradicts_its_header_is_refused(read, zone, message):
    with pytest.raises(LocumError, match=message):
        read(HEAD + zone)


def test_names_without_quotes_do_not_merge_rows(read):
    with pytest.raises(LocumError, match="2 values in each line for 4 VARIABLES"):
        read("VARIABLES = x [m], p [Pa]\n0 1\n2 3\n")
