def test_each_curve_is_named_in_a_column(read):
    curve = "{} #pts=2\n* Minval= 0.0e+00 at time= 0.0\n* Maxval= 4.5e+00 at time= 0.5\n 0.0 0.0\n 0.5 {}\nendcurve\n"
    table = read("Curveplot\nDrop test\nTime\nX-force\nNode no\n" + curve.format(11, 4.5) + curve.format(12, 2.5))
    assert table.to_dict("list") == {"Time": [0, 0.5] * 2, "X-force": [0, 4.5, 0, 2.5], "curve": [11, 11, 12, 12]}
