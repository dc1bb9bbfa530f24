def page(subcase, node):
    return (
        f"1    BRACKET                       FEBRUARY  2, 2027   PAGE    1{node}\n0{' ' * 60}SUBCASE {subcase}\n \n"
        "                 D I S P L A C E M E N T   V E C T O R\n \n"
        "      POINT ID.   TYPE          T1             T2\n"
        f"             {node}      G      {subcase}.500000E-01  -{node}.000000E+00\n"
    )


def test_pages_and_subcases_make_one_table(read):
    table = read(page(1, 1) + page(1, 2) + page(2, 1) + "1      * * * END OF JOB * * *\n")
    assert table.to_dict("list") == {
        "POINT ID.": [1, 2, 1],
        "TYPE": ["G"] * 3,
        "T1": [0.15, 0.15, 0.25],
        "T2": [-1, -2, -1],
        "subcase": [1, 1, 2],
    }
