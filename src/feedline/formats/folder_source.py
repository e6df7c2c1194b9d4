"""What the folders of images, sounds and videos have in common."""

from collections.abc import Collection, Mapping

from feedline.formats.class_folders import ClassFolders
from feedline.formats.images.image_files import Decrypt, ImageFiles
from feedline.io.files import File, StorageOptions


class FolderSource(ImageFiles, builtin=True):
    """A row for each file in a folder for each class. `names` are its columns, the first being made from the file."""

    label_columns = ("label",)
    names: tuple[str, ...]
    usual_extensions: Collection[str]

    def __init__(
        self,
        root: str,
        extensions: Collection[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decrypt: Decrypt | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        top = File(root, storage_options)
        folders = ClassFolders(top, extensions, self.usual_extensions, self.further_extensions(), class_indexing)
        super().__init__(folders.files, {"label": folders.labels}, decrypt)
        self.classes = folders.classes
        self.columns = self.names
        self.file_column = self.names[0] if self.file_column and not self.sound_columns else None

    def further_extensions(self) -> Collection[str]:
        """Those that count in a folder without any usual one."""
        return ()

    def class_indexing(self) -> dict[str, int]:
        return dict(self.classes)
