"""Finding labelled examples in a folder."""

import unicodedata
from pathlib import Path

from recognition.cli.output import complain, named_as_image

_CLUTTER = (".ds_store", "thumbs.db", "desktop.ini", "__macosx", "@eadir", "__pycache__")


def labeled_files(folder: Path) -> list[tuple[str, Path]]:
    """Each image with its label: the name of its subfolder, or else its own name without the extension."""
    if not folder.is_dir():
        raise ValueError(f"{str(folder)!r} is not a folder")
    entries = _entries(folder)
    loose = [(path.stem, path) for path in entries if _is_image(path)]
    nested = [(each.name, path) for each in entries if each.is_dir() for path in _images_under(each)]
    if loose and nested:
        raise ValueError(
            f"{str(folder)!r} has both subfolders of images and loose ones, such as {loose[0][1].name!r}; "
            "give it one subfolder for each label, or one file for each label"
        )
    if not loose and not nested:
        raise ValueError(f"{str(folder)!r} has no images; give it one subfolder or one file for each label")
    for name in sorted({each.name for each in entries if each.is_dir()} - {label for label, _ in nested}):
        complain("warning", f"skipped the subfolder {name!r}, which has no images")
    # macOS stores accented names decomposed, which would make é two different labels.
    return [(unicodedata.normalize("NFC", label), path) for label, path in loose + nested]


def is_clutter(path: Path) -> bool:
    """Whether a file manager left this file or folder."""
    return path.name.lower() in _CLUTTER or path.name.startswith("._")


def _entries(folder: Path) -> list[Path]:
    """What is neither clutter nor hidden. The name "..png" is not hidden: it labels a full stop."""
    entries = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") and path.stem != ".":
            if not is_clutter(path) and (path.is_dir() or named_as_image(path)):
                complain("warning", f"skipped {str(path)!r}, which is hidden")
        elif not is_clutter(path):
            entries.append(path)
    return entries


def _images_under(folder: Path) -> list[Path]:
    found = []
    for path in _entries(folder):
        if path.is_dir() and not path.is_symlink():
            found += _images_under(path)
        elif _is_image(path):
            found.append(path)
    return found


def _is_image(path: Path) -> bool:
    """Whether a file is named as an image. Others are skipped with a word."""
    if path.is_dir():
        return False
    if named_as_image(path):
        return True
    complain("warning", f"skipped {str(path)!r}, which is not named as an image")
    return False
