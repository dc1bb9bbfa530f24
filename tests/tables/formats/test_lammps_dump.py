def test_each_atom_gets_its_time_step(read):
    frame = "ITEM: TIMESTEP\n{}\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp\n0 9\nITEM: ATOMS id x\n1 {}\n2 4.5\n"
    table = read(frame.format(0, 0.5) + frame.format(100, 1.5))
    assert table.to_dict("list") == {"id": [1, 2, 1, 2], "x": [0.5, 4.5, 1.5, 4.5], "timestep": [0, 0, 100, 100]}
