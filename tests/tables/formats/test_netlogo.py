import pytest

from locum import LocumError

HEAD = '"BehaviorSpace results (NetLogo 6.4.0)"\n"ants.nlogo"\n"trial"\n"min-pxcor","max-pxcor"\n"-9","9"\n'


def test_the_runs_below_the_size_of_the_world(read):
    table = read(HEAD + '"[run number]","ants","[step]","food"\n"1","50","200","0.5"\n')
    assert table.to_dict("list") == {"[run number]": [1], "ants": [50], "[step]": [200], "food": [0.5]}


def test_the_spreadsheet_output_is_refused(read):
    with pytest.raises(LocumError, match="table output"):
        read(HEAD + '"[run number]","1","2"\n"ants","50","60"\n"[steps]","200","200"\n')


def test_a_table_without_the_first_line(read):
    assert list(read(HEAD.partition("\n")[2] + '"[run number]","[step]"\n"1","200"\n')) == ["[run number]", "[step]"]
