"""The videos in a folder, and which of them a table or a subtitle file means."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some
from espnet_ext.importing.found import UNKNOWN_SPEAKER, Found, as_id
from espnet_ext.text.normalise import visible

VIDEO_SUFFIXES = ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv".split()  # noqa: SIM905


def find_files(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """At any depth and through links, without hidden files, such as the ._ twins that macOS leaves."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in suffixes)


def _plain(name: str) -> str:
    """The same for a name as Windows and macOS spell it."""
    return unicodedata.normalize("NFC", visible(name)).strip().replace("\\", "/").removeprefix("./")


class Videos:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        paths = list(find_files(self.folder, VIDEO_SUFFIXES))
        if not paths:
            raise UserError(f"{folder} holds no video. Expected files that end in {', '.join(VIDEO_SUFFIXES)}.")
        stems_repeat = max(Counter(as_id(path.stem) for path in paths).values()) > 1
        self.ids: dict[Path, str] = {}
        # From the strictest reading of a name to the loosest.
        self._lookups: list[dict[str, list[Path]]] = [{}, {}, {}]
        for path in paths:
            relative = path.relative_to(self.folder)
            bare = str(relative.with_suffix(""))
            self.ids[path] = as_id(bare if stems_repeat else path.stem)
            full = {_plain(name) for name in (str(path), str(folder / relative), str(relative), bare)}
            short = {_plain(name) for name in (path.name, path.stem, as_id(path.stem), as_id(bare))}
            caseless = {name.casefold() for name in full | short}
            for lookup, names in zip(self._lookups, (full, short, caseless), strict=True):
                for name in names:
                    lookup.setdefault(name, []).append(path)

    def candidates(self, name: str) -> list[Path]:
        name = _plain(name)
        full, short, caseless = self._lookups
        return full.get(name) or short.get(name) or caseless.get(name.casefold(), [])

    def find(self, name: str) -> Path | None:
        paths = self.candidates(name)
        if len(paths) > 1:
            relative = (str(path.relative_to(self.folder)) for path in paths)
            raise UserError(f"{name} could be {name_some(relative)}. Name its folder or ending too.")
        return paths[0] if paths else None


def read_unlabelled(videos: Videos) -> Found:
    return Found({None: [Utterance(name, UNKNOWN_SPEAKER, path) for path, name in videos.ids.items()]})
