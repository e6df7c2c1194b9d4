"""Image files in a folder for each class."""

from collections.abc import Collection, Mapping

from feedline.formats.class_folders import ClassFolders
from feedline.formats.images.image_files import Decrypt, ImageFiles
from feedline.io.files import File, StorageOptions
from feedline.vision.encoded import plugin_extensions

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2"),
)


class ImageFolder(ImageFiles, builtin=True):
    label_columns = ("label",)

    def __init__(
        self,
        root: str,
        extensions: Collection[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decrypt: Decrypt | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        usual = (*IMAGE_EXTENSIONS, *plugin_extensions())
        folders = ClassFolders(File(root, storage_options), extensions, usual, class_indexing)
        super().__init__(folders.files, {"label": folders.labels}, decrypt)
        self.classes = folders.classes

    def class_indexing(self) -> dict[str, int]:
        return dict(self.classes)
