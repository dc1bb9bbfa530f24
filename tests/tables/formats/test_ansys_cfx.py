def test_the_faces_are_no_rows(read):
    text = "\n[Name]\nOutlet\n\n[Data]\nX [ m ], Y [ m ], Pressure [ Pa ]\n0, 0, 5.5\n1, 0, 6.5\n\n[Faces]\n0, 1, 2\n"
    assert read(text).to_dict("list") == {"X [ m ]": [0, 1], "Y [ m ]": [0, 0], "Pressure [ Pa ]": [5.5, 6.5]}
