"""Where a run's clips come from."""

from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from espnet_ext.config import parse_settings
from espnet_ext.datadir.folder import find_folders
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.files import read_json, write_json


@dataclass(frozen=True)
class Corpus:
    module: ModuleType  # has Options and prepare
    folder: Path | None
    downloads: Path
    given_options: dict[str, str]
    extra_data: tuple[Path, ...] = ()

    @property
    def options(self) -> Any:
        return parse_settings(self.module.Options, self.given_options, "the corpus options")

    def read(self) -> dict[str, list[Utterance]]:
        return self.module.prepare(self.folder, self.downloads, self.options)

    @property
    def is_data_folders(self) -> bool:
        """Then the user lists the clips. Other corpora may list whichever files they find."""
        return bool(self.folder and find_folders(self.folder))

    @property
    def is_reachable(self) -> bool:
        """An unmounted disk leaves an empty folder."""
        return all(any(folder.glob("*")) for folder in (self.folder or self.downloads, *self.extra_data))

    def save(self, record: Path) -> None:
        folder, extra_data = self.folder and str(self.folder.absolute()), list(map(str, self.extra_data))
        write_json(record, {"folder": folder, "options": self.given_options, "extra_data": extra_data})

    def completed_from(self, record: Path) -> Self:
        """A run that starts after the data stage need not name the corpus again."""
        saved = read_json(record)
        known = {key: value for key, value in saved["options"].items() if key in self.module.Options.model_fields}
        return replace(
            self,
            folder=self.folder or (saved["folder"] and Path(saved["folder"])),
            given_options=known | self.given_options,
            extra_data=self.extra_data or tuple(map(Path, saved["extra_data"])),
        )
