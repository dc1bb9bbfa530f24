import pytest

from locum import LocumError
from locum.errors import named_rows
from locum.tables import Reading
from locum.tables.text import text_table

TABLE = text_table(b"A title\n\nk,f,kind\n1,2,a\n# a remark\n3,4+1i,b\n", "modes.csv", Reading())


def test_a_complex_column_or_one_of_text_is_refused_only_when_numbers_are_needed():
    assert TABLE.number_frame(["K"]).to_dict("list") == {"k": [1, 3]}
    with pytest.raises(LocumError, match="line 6, column 'f' holds complex numbers"):
        TABLE.real_frame(["k", "f"])
    with pytest.raises(LocumError, match="line 4, column 'kind': 'a' is not a number"):
        TABLE.number_frame(["kind"])


def test_messages_number_rows_as_the_file_does():
    with TABLE.numbered_rows():
        assert named_rows([0, 1]) == "lines 4, 6"
