def test_each_curve_is_named_in_a_column(read):
    text = (
        '(title "Wall heat")\n(labels "Position" "Heat Flux")\n\n((xy/key/label "top")\n(xy/line/pattern "--")\n'
        '0\t5\n0.5\t6\n)\n\n((xy/key/label "bottom")\n0\t7\n0.5\t8\n)\n'
    )
    expected = {"Position": [0, 0.5] * 2, "Heat Flux": [5, 6, 7, 8], "curve": ["top", "top", "bottom", "bottom"]}
    assert read(text).to_dict("list") == expected
