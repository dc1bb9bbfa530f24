def test_the_stepped_parameters_become_columns(read):
    text = (
        "time\tV(out)\nStep Information: R=470 C=1n  (Run: 1/2)\n0\t0.5\n1e-3\t1.5\n"
        "Step Information: R=4.7K C=1n  (Run: 2/2)\n0\t2.5\n"
    )
    assert read(text).to_dict("list") == {"time": [0, 0.001, 0], "V(out)": [0.5, 1.5, 2.5], "R": [470, 470, 4700]}
