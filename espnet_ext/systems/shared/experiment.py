"""One run's settings, and where each stage keeps its results."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.set_names import DEV, TRAIN, is_for_training
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, read_text, write_json
from espnet_ext.pipeline.jobs import Jobs, Kind, Needs
from espnet_ext.pipeline.stages import NotMade
from espnet_ext.systems.shared.corpus import Corpus
from espnet_ext.systems.shared.recipe import BaseRecipe
from espnet_ext.versions import check_version

FORMAT_VERSION = 1


def made_by(stage: str, path: Path) -> Path:
    if not path.exists():
        raise NotMade(f"{path} is missing. Run the stage that makes it: --stage {stage}.")
    return path


def _could_be_replaced(entry: Path) -> bool:
    """Other files may stay, such as the log that the shell has just opened for this run."""
    return entry.is_dir() or not entry.suffix or entry.name.lower().startswith(("results.", "plugins."))


def claim(expdir: Path, task: str) -> None:
    """Stages replace folders such as ``data``, so they must not be let loose among the user's own files."""
    marker = expdir / "experiment.json"
    if marker.exists():
        found = read_json(marker)
        check_version(marker, found.get("format_version"), FORMAT_VERSION)
        if found.get("task") != task:
            raise UserError(
                f"{expdir} is an experiment of the task {found.get('task')}1, and this recipe's task is {task}1. "
                "Give another folder with --expdir."
            )
    elif any(map(_could_be_replaced, expdir.glob("[!.]*"))):
        raise UserError(f"{expdir} holds other files and is not an experiment folder. Give a new one with --expdir.")
    else:
        write_json(marker, {"format_version": FORMAT_VERSION, "task": task})


@dataclass(frozen=True)
class BaseExperiment[Recipe: BaseRecipe]:
    TRAINING_STAGES: ClassVar[tuple[str, ...]] = ("train",)
    SOUND_IS_ENOUGH: ClassVar[bool] = False  # whether a clip without a video, or without a face, can be used
    EITHER_IS_ENOUGH: ClassVar[bool] = False  # and, if it can, one with a face and no sound too

    folder: Path
    recipe: Recipe  # with absolute paths
    corpus: Corpus
    chosen_test_sets: list[str]
    asr_args: list[str]
    lm_args: list[str]
    jobs: Jobs
    ngpu: int
    num_nodes: int
    allow_pipes: bool
    command: list[str]
    _sets: dict[str, list[Utterance]] = field(default_factory=dict)

    def needs(self, kind: Kind) -> Needs:
        if kind == "train":
            return Needs(kind, self.ngpu, self.num_nodes)
        return Needs(kind, gpus=0 if kind == "crop" else min(self.ngpu, 1))

    @cached_property
    def _prepared(self) -> list[str]:
        return sorted(folder.name for folder in made_by("data", self.folder / "data").glob("[!.]*/"))

    @cached_property
    def training_sets(self) -> list[str]:
        """train, then any pretraining sets: the corpus's own, and those of other corpora."""
        return [TRAIN, *(name for name in self._prepared if is_for_training(name) and name != TRAIN)]

    @cached_property
    def test_sets(self) -> list[str]:
        """The sets to decode besides dev: by default, all that are not trained on."""
        held_out = [name for name in self._prepared if not is_for_training(name)]
        for name in self.chosen_test_sets:
            if name not in held_out:
                raise UserError(f"--test_sets names {name}, but the held-out sets are {', '.join(held_out)}.")
        return [name for name in dict.fromkeys(self.chosen_test_sets or held_out) if name != DEV]

    @property
    def held_out_sets(self) -> list[str]:
        return [DEV, *self.test_sets]

    def data(self, name: str) -> Path:
        return self.folder / "data" / name

    def utterances(self, name: str) -> list[Utterance]:
        if name not in self._sets:
            self._sets[name] = read_folder(made_by("data", self.data(name)), self.allow_pipes, not self.SOUND_IS_ENOUGH)
        return self._sets[name]

    def references(self, name: str) -> dict[str, str]:
        """Empty for an unlabelled set."""
        return {each.id: each.text for each in self.utterances(name) if each.text is not None}

    def crops(self, name: str) -> Path:
        return self.folder / "crops" / name

    def crops_digest(self, name: str) -> str:
        """Of the content of a set's crops. The file exists only while they are complete."""
        return read_text(made_by("crop", self.crops(name) / "digest"))

    def manifest(self, name: str, perturbed: bool = False) -> Path:
        return self.folder / "speed" / f"{name}{'_sp' if perturbed else ''}.jsonl"

    @property
    def tokens(self) -> Path:
        return self.folder / "tokens"

    def weights(self, training: str) -> Path:
        """``training`` is the folder that it ran in: a system's, a phase's, or ``lm``."""
        return self.folder / training / "model.safetensors"
