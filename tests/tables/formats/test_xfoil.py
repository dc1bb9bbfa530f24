import pytest

from locum import LocumError

NAMES = ["alpha", "CL", "CD", "CDp", "Cm", "Top Xtr", "Bot Xtr", "Cpmin", "Chinge", "XCp"]


def polar(reynolds, spare=""):
    rows = "".join(f"{a:8.3f} 0.{a}1 0.012 0.003 -0.04 0.6 0.9 -1.{a} 0.0000 {spare} 0.2{a}\n" for a in (1, 2))
    return (
        "xflr5 v6.61\n\n Calculated polar for: strut 12\n\n 1 1 Reynolds number fixed     Mach number fixed\n\n"
        f" xtrf =   1.000 (top)        1.000 (bottom)\n Mach =   0.100     Re =  {reynolds} e 6     Ncrit =   9.000\n\n"
        f"  {' '.join(NAMES)}\n{' -------' * 10}\n{rows}\n\n"
    )


def test_polars_joined_end_to_end_get_their_reynolds_number(read):
    assert list(read(polar("0.250"))) == NAMES
    table = read(polar("0.250") + polar("1.500"))
    assert list(table) == [*NAMES, "Re"] and table["Re"].tolist() == [2.5e5, 2.5e5, 1.5e6, 1.5e6]


def test_twelve_numbers_under_ten_names(read):
    assert read(polar("0.250", "0.0000 0.0000"))[NAMES].equals(read(polar("0.250")))
    with pytest.raises(LocumError, match="line 12 has 12 cells where the header has 10"):
        read(polar("0.250", "0.1000 0.2000"))


def test_a_polar_without_its_conditions(read):
    text = polar("0.250")
    assert read(text[text.index("  alpha") :]).equals(read(text))
