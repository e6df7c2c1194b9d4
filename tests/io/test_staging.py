import os
from pathlib import Path

import pytest

from feedline.io.staging import drafted


@pytest.mark.parametrize("inner", ["", "part"])
def test_a_file_or_folder_appears_whole_or_not_at_all(tmp_path, inner):
    def write(interrupt):
        with drafted(tmp_path / "a") as draft:
            Path(draft, inner).parent.mkdir(exist_ok=True)
            Path(draft, inner).write_text("whole")
            assert not (tmp_path / "a").exists()
            if interrupt:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(True)
    assert not os.listdir(tmp_path)
    write(False)
    assert (os.listdir(tmp_path), (tmp_path / "a" / inner).read_text()) == (["a"], "whole")
