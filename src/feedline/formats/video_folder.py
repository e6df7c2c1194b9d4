"""Video files in a folder for each class."""

from collections.abc import Collection, Mapping

from feedline.formats.class_folders import ClassFolders
from feedline.formats.images.image_files import ImageFiles
from feedline.io.files import File, StorageOptions

VIDEO_EXTENSIONS = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".flv", ".wmv", ".ogv", ".3gp", ".mxf"),
)


class VideoFolder(ImageFiles, builtin=True):
    label_columns = ("label",)

    def __init__(
        self,
        root: str,
        extensions: Collection[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        folders = ClassFolders(File(root, storage_options), extensions, VIDEO_EXTENSIONS, class_indexing)
        super().__init__(folders.files, {"label": folders.labels}, None)
        self.classes = folders.classes
        self.columns = ("video", "label")
        self.file_column = self.file_column and "video"

    def class_indexing(self) -> dict[str, int]:
        return dict(self.classes)
