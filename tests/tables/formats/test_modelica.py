import pytest

from locum import LocumError

TEXT = "#1\ndouble pump(2,2)   # flow and head\n0, 9.5\n1, 7.5\n"


def test_a_table_has_the_size_that_it_declares(read):
    assert read(TEXT).to_dict("list") == {"column1": [0, 1], "column2": [9.5, 7.5]}
    with pytest.raises(LocumError, match="3 rows of 2 values"):
        read(TEXT.replace("(2,2)", "(3,2)"))
