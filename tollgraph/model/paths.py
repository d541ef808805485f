"""The part of a source file's path that may be stored: never the folders that hold a person's name."""

import re

_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")
# A home folder, or any folder that holds them.
_HOME = re.compile(r".*?/(?:home|Users)/[^/]+(?:/|$)|/root(?:/|$)|~[^/]*/", re.IGNORECASE)
_ROOTED = re.compile(r"/|~|\.\./|[A-Za-z]:/|file:")


def is_installed(path: str) -> bool:
    return _INSTALLED.match(path) is not None


def short_path(path: str, folder: str | None = None, module: str = "") -> str:
    """Relative to the working `folder`, or else to the root of the `module`'s package, or else the file's name."""
    path = _INSTALLED.sub("", path).replace("\\", "/")
    if not _ROOTED.match(path):
        return path
    home = _HOME.match(path)
    if folder is not None:
        folder = folder.replace("\\", "/").rstrip("/") + "/"
        if path.startswith(folder) and len(folder) >= (home.end() if home else 2):
            return path.removeprefix(folder)
    parts = path[home.end() if home else 0 :].split("/")
    depth = module.count(".") + 1 + (parts[-1] == "__init__.py")
    return "/".join(parts[-depth:])
