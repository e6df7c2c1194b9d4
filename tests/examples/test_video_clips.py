import sys

import pytest
import threadpoolctl

from examples import video_clips


@pytest.fixture(autouse=True)
def _one_thread():
    with threadpoolctl.threadpool_limits(1):
        yield


def test_it_learns_the_direction_of_motion_from_videos_that_it_draws(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path / "videos")])
    video_clips.main()
    assert float(capsys.readouterr().out.split()[-1]) > 0.75  # A guess gets 0.25.


def test_it_learns_the_gesture_videos(shared_data):
    assert video_clips.train(shared_data / "video/gestures", epochs=4) > 0.4  # A guess gets 0.125.
