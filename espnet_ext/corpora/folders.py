"""Any corpus that is already Kaldi data folders with video, and the reader of those without."""

from dataclasses import dataclass
from pathlib import Path

from espnet_ext.config import Settings
from espnet_ext.datadir.folder import find_folders, read_folder
from espnet_ext.datadir.set_names import DEV, TRAIN
from espnet_ext.datadir.utterance import Utterance, with_video_sound
from espnet_ext.errors import UserError


class Options(Settings):
    pass


@dataclass(frozen=True)
class FolderReader:
    """A corpus's ``prepare``."""

    needs_video: bool  # otherwise sound alone will do, and a set without a wav.scp has the sound of its videos
    needed_sets: tuple[str, ...] = (TRAIN, DEV)

    def __call__(self, corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
        media = "video.scp" if self.needs_video else "video.scp or wav.scp"
        layout = f"a data folder for each set, such as DIR/train and DIR/dev, with utt2spk, text and {media}"
        if corpus is None:
            raise UserError(f"This recipe has no corpus of its own. Give --corpus DIR, with {layout}.")
        folders = find_folders(corpus)
        if self.needs_video:
            folders = {name: folder for name, folder in folders.items() if (folder / "video.scp").exists()}
        for name in self.needed_sets:
            if name not in folders:
                raise UserError(f"{corpus / name} is missing, or has no {media}. --corpus DIR must have {layout}.")
        if not folders:
            raise UserError(f"{corpus} holds no data folder. --corpus DIR must have {layout}.")
        # Commands are only copied here. The stages refuse them without --allow_pipes.
        sets = {
            name: read_folder(path, allow_pipes=True, needs_video=self.needs_video) for name, path in folders.items()
        }
        return sets if self.needs_video else {name: with_video_sound(rows) for name, rows in sets.items()}


prepare = FolderReader(needs_video=True)
