import os

import pytest

from monitord.core.errors import UserError
from monitord.offline.files import refuse_overlap, replacing


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as sink:
        sink.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_link_and_its_files_mode_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with replacing(link) as sink:
        sink.write(b"new")
    assert link.is_symlink() and (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with replacing(pipe) as sink:
        sink.write(b"row")
    assert os.read(reader, 9) == b"row" and pipe.is_fifo()
    os.close(reader)


@pytest.mark.parametrize("name", ["absent/out", "."])
def test_an_unwritable_path_is_a_user_error(tmp_path, name):
    with pytest.raises(UserError, match="cannot write it"), replacing(tmp_path / name):
        pass


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_known_under_another_name(tmp_path, link):
    (tmp_path / "in").touch()
    getattr(tmp_path / "alias", link)(tmp_path / "in")
    with pytest.raises(UserError, match="already an input or output"):
        refuse_overlap([tmp_path / "in"], [tmp_path / "alias"])
