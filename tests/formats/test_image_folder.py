import os

import pytest

import feedline as fl


@pytest.fixture
def folder(tmp_path):
    names = ["9/a.JPG", "10/b.png", "10/deep/c.jpeg", "10/.d.jpg", "10/notes.txt", ".git/e.jpg", "猫 咪/f.jpg", "g.jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "empty").mkdir()
    (tmp_path / "10/deep/loop").symlink_to(tmp_path / "10")
    return tmp_path


def listing(folder, **arguments):
    return [(bytes(data).decode(), label) for data, label in fl.ImageFolderDataset(folder, shuffle=False, **arguments)]


def test_lists_images_in_byte_order_and_ignores_the_rest(folder):
    assert listing(folder) == [("10/b.png", 0), ("10/deep/c.jpeg", 0), ("9/a.JPG", 1), ("猫 咪/f.jpg", 3)]
    assert fl.ImageFolderDataset(folder).batch(2).get_class_indexing() == {"10": 0, "9": 1, "empty": 2, "猫 咪": 3}


def test_extensions_class_indexing_and_decrypt(folder):
    assert listing(folder, extensions=[".Jpg", "txt"], class_indexing={"9": 7, "10": 5}) == [
        ("10/notes.txt", 5),
        ("9/a.JPG", 7),
    ]
    assert listing(folder, num_samples=1, decrypt=lambda path: os.path.basename(path).encode()) == [("b.png", 0)]


def test_a_wrong_folder_says_what_is_expected(folder):
    with pytest.raises(ValueError, match="does not exist"):
        fl.ImageFolderDataset(folder / "nowhere")
    with pytest.raises(ValueError, match="Each class needs a folder of its own"):
        fl.ImageFolderDataset(folder / "9")
    with pytest.raises(ValueError, match=r"names \['dog'\]"):
        fl.ImageFolderDataset(folder, class_indexing={"dog": 0})


@pytest.mark.filterwarnings("error")
def test_splits_in_the_place_of_classes_are_told(tmp_path):
    for name in ["set/Train/cat/a.jpg", "set/val/cat/b.jpg", "vehicles/train/c.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    with pytest.warns(fl.FeedlineWarning, match="look like splits.*Pass one split, such as .*Train"):
        fl.ImageFolderDataset(tmp_path / "set")
    assert len(fl.ImageFolderDataset(tmp_path / "set", class_indexing={"Train": 0, "val": 1})) == 2
    assert len(fl.ImageFolderDataset(tmp_path / "vehicles")) == 1
