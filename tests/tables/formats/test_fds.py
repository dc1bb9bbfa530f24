def test_the_units_stand_above_the_names(read):
    table = read('s,"m/s"\nTime,"V"\n 0.0E+000, 1.5E+000\n')
    assert table.to_dict("list") == {"Time": [0], "V": [1.5]} and table.attrs["units"] == {"Time": "s", "V": "m/s"}
