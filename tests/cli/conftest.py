import sys
import warnings
from types import SimpleNamespace

import pytest

from feedline.cli import app
from tests.support.images import write_image_folder


@pytest.fixture
def feedline(request, monkeypatch, capsys, tmp_path):
    """Runs a command in a folder that holds photos/, and the test module's SCRIPT as train.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_image_folder(tmp_path / "photos")
    (tmp_path / "train.py").write_text(getattr(request.module, "SCRIPT", ""))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["feedline", *arguments])
        with pytest.raises(SystemExit) as ended, warnings.catch_warnings():
            app.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code or 0, out=out, err=err)

    return run
