import pytest

from feedline import config

NO_NUMBER_OR_FLAG = ("set_iterator_mode", "set_iterator_output", "set_error_samples_mode")
SETTINGS = [name[4:] for name in config.__all__ if name.startswith("set_") and name not in NO_NUMBER_OR_FLAG]


@pytest.fixture(autouse=True)
def _own_hints(monkeypatch):
    monkeypatch.setattr(config, "_hints", config._Hints())


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_is_checked_and_remembered(name):
    read, write = getattr(config, f"get_{name}"), getattr(config, f"set_{name}")
    value = not read() if isinstance(read(), bool) else read() + 1
    write(value)
    with pytest.raises(TypeError):
        write("yes")
    assert read() == value


def test_the_iterator_mode_is_remembered():
    config.set_iterator_mode(parallel_convert=True)
    assert config.get_iterator_mode() == {"do_copy": False, "parallel_convert": True}
