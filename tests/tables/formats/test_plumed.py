def test_a_line_of_settings_is_no_header(read):
    header = "#! FIELDS time phi bias\n#! SET min_phi -pi\n"
    table = read(f"{header} 0 1.5 0\n{header} 1 2.5 0.5\n")
    assert table.to_dict("list") == {"time": [0, 1], "phi": [1.5, 2.5], "bias": [0, 0.5]}
