import pytest

from locum import LocumError

HEAD = "# Chunk-averaged data for fix bins and group all\n# Timestep Number-of-chunks Total-count\n# Chunk x temp\n"


def test_the_line_of_a_time_step_is_no_row(read):
    text = HEAD + "100 2 64\n  1 0.25 300\n  2 0.75 310\n200 2 64\n  1 0.25 305\n  2 0.75 315\n"
    assert read(text).to_dict("list") == {
        "Chunk": [1, 2, 1, 2],
        "x": [0.25, 0.75] * 2,
        "temp": [300, 310, 305, 315],
        "timestep": [100, 100, 200, 200],
    }
    with pytest.raises(LocumError, match="line 7"):
        read(text.removesuffix("  2 0.75 315\n"))
