"""Image files in a folder for each class."""

from collections.abc import Collection

from feedline.formats.folder_source import FolderSource
from feedline.vision.encoded import plugin_extensions

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp", ".avif"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2"),
)


class ImageFolder(FolderSource, builtin=True):
    names = ("image", "label")

    @property
    def usual_extensions(self) -> Collection[str]:  # type: ignore[override]
        return (*IMAGE_EXTENSIONS, *plugin_extensions())
