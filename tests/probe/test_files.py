import pytest

from coalition_probe.files import new_file, write_text


def test_a_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "new" / "page.html"
    write_text(path, "first", overwrite=False)
    with pytest.raises(FileExistsError, match="--force"):
        write_text(path, "second", overwrite=False)
    assert path.read_text() == "first"
    write_text(path, "second", overwrite=True)
    assert path.read_text() == "second"


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("finished")

    def interrupt():
        with new_file(path, overwrite=True) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt()
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "finished")]


def test_impossible_paths_are_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(IsADirectoryError, match="is a folder"):
        write_text(tmp_path, "", overwrite=True)
    with pytest.raises(NotADirectoryError, match="is a file"):
        write_text(tmp_path / "file" / "a" / "page.html", "", overwrite=True)
