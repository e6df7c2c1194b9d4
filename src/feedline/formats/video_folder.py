"""Video files in a folder for each class."""

from feedline.formats.folder_source import FolderSource

VIDEO_EXTENSIONS = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".flv", ".wmv", ".ogv", ".3gp", ".mxf"),
)


class VideoFolder(FolderSource, builtin=True):
    names = ("video", "label")
    usual_extensions = VIDEO_EXTENSIONS
