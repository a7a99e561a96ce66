"""The mode of a file that is written atomically."""

import os
import stat

import pytest

from kdrift_nb.io.files import written_atomically


@pytest.fixture(autouse=True)
def umask():
    before = os.umask(0o027)
    yield
    os.umask(before)


def mode_after_writing(path, **options):
    with written_atomically(path, **options) as file:
        file.write(b"new")
    return stat.S_IMODE(path.stat().st_mode)


def existing(path, mode):
    path.write_bytes(b"old")
    path.chmod(mode)
    return path


def test_a_new_file_follows_the_umask(tmp_path):
    assert mode_after_writing(tmp_path / "file") == 0o640


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    assert mode_after_writing(existing(tmp_path / "file", mode)) == mode


def test_a_new_private_file_is_for_its_owner_alone(tmp_path):
    assert mode_after_writing(tmp_path / "file", private=True) == 0o600


def test_a_private_file_does_not_keep_a_wider_mode(tmp_path):
    assert mode_after_writing(existing(tmp_path / "file", 0o644), private=True) == 0o600


def test_a_private_file_is_private_while_it_is_written(tmp_path):
    with written_atomically(tmp_path / "file", private=True) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
