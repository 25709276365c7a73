from foundation import envfiles


def test_a_file_as_an_editor_saves_it_reads_as_a_clean_one(tmp_path):
    path = tmp_path / "keys.env"
    path.write_bytes(b'\xef\xbb\xbfA="one=,two="\r\n\r\n# B=old\r\nexport B=new\r\n')
    assert envfiles.read(path) == envfiles.parse("A=one=,two=\nB=new\n") == {"A": "one=,two=", "B": "new"}
