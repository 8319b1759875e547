import pytest

from hmmfin.atomic import write_atomically


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    path.chmod(0o600)
    before = path.stat().st_mode
    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_mode) == ("new", before)


def test_a_failed_write_names_its_target_and_leaves_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="folder"):
        write_atomically(tmp_path / "folder", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
