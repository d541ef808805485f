"""A destination that keeps failing must not cost more and more."""

import errno
from pathlib import Path

import pytest

from tollgraph.exporters.files import SpanFiles


def test_a_full_disk_gains_no_empty_files(tmp_path, monkeypatch):
    def create_and_fail(path, mode):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    files = SpanFiles(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "open", create_and_fail)
        files.send([])
    assert list((tmp_path / "incoming").iterdir()) == []
