def test_the_attributes_name_the_columns(read):
    head = "% trial\n@RELATION beams\n@attribute 'web depth' numeric\n@attribute alloy {ti,'mild steel'}\n@DATA\n"
    table = read(head + "0.5,'mild steel'\n% later\n?,ti\n")
    assert table.fillna(9).to_dict("list") == {"web depth": [0.5, 9], "alloy": ["mild steel", "ti"]}
