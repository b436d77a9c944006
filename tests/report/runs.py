"""Small experiment folders. The paths and the scores come from the recipe's own code; nothing is trained."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

import numpy as np
import torch
from espnet2.train.reporter import Reporter
from torch.utils.tensorboard import SummaryWriter

from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.tables import write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.files import write_json, write_text
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.store import writing_shard
from espnet_ext.scoring.errors import score
from espnet_ext.systems.shared.experiment import claim
from espnet_ext.systems.vsr.decoding import _networks_digest
from espnet_ext.systems.vsr.experiment import Experiment
from espnet_ext.systems.vsr.recipe import Recipe
from espnet_ext.systems.vsr.results import score_systems


def add_set(folder, name, texts, rejected=None, speaker=lambda key: key.split("_")[0], greys=None):
    """``greys`` gives the clips that get crops, and the level of each one's pixels. By default all do."""
    rejected = rejected or {}
    write_folder(folder / "data" / name, [Utterance(k, speaker(k), folder / "gone.mp4", t) for k, t in texts.items()])
    crops = folder / "crops" / name
    with writing_shard(crops / "1.zip") as shard:
        for key, grey in (dict.fromkeys(texts.keys() - rejected.keys(), 128) if greys is None else greys).items():
            shard.add(key, Lips(np.full((3, 48, 48, 3), grey, np.uint8), np.ones(3, bool)))
        for key, reason in rejected.items():
            shard.reject(key, reason)
    write_table(crops / "rejected.txt", rejected)
    write_table(crops / "notes.txt", {})
    write_text(crops / "digest", "0")


def add_training(folder, dev_losses, first_epoch=1, config="max_epoch: 9"):
    """With the calls of ESPnet's trainer. The train loss is the dev loss plus one, as a mean of two steps."""
    train, reporter = folder / "train", Reporter()
    write_json(train / "lineage.json", {})
    write_text(train / "config.yaml", config)
    if first_epoch > 1:
        reporter.load_state_dict(torch.load(train / "checkpoint.pth", weights_only=True)["reporter"])
    writers = {phase: SummaryWriter(train / "tensorboard" / phase) for phase in ("train", "valid")}
    for epoch, loss in enumerate(dev_losses, first_epoch):
        reporter.set_epoch(epoch)
        with reporter.observe("train") as steps:
            for step_loss in (loss + 2, loss):
                steps.register({"loss": step_loss, "acc": 0.25})
                steps.next()
                steps.tensorboard_add_scalar(writers["train"], -1)
        with reporter.observe("valid") as steps:
            steps.register({"loss": loss, "acc": 0.5})
            steps.next()
        for phase, writer in writers.items():
            reporter.tensorboard_add_scalar(writer, key1=phase)
    for writer in writers.values():
        writer.close()
    torch.save({"reporter": reporter.state_dict()}, train / "checkpoint.pth")


def new_run(tmp_path):
    claim(tmp_path / "exp", "vsr")
    return tmp_path / "exp"


def finish(folder, outputs, unit="word", failures=None, with_lm=False, command=("run.sh",)):
    """Stand in for stages 4 to 7, then run stage 9. ``outputs`` is system -> set -> id -> text."""
    recipe = Recipe(
        unit=unit,
        asr_config="asr.yaml",
        inference_config="decode.yaml",
        lm_config="lm.yaml" if with_lm else None,
        systems={system: {} for system in outputs},
    )
    experiment = Experiment(folder, recipe, dict, [], [], [], None, 0, 1, False, list(command))
    write_text(experiment.tokens / "tokens.txt", "a\n")
    for network in [*outputs, *(["lm"] if with_lm else [])]:
        write_text(experiment.weights(network), network)
    for system, sets in outputs.items():
        for name, texts in sets.items():
            write_table(experiment.hypotheses(system, name), texts)
            write_table(
                experiment.hypotheses(system, name, with_lm=False), dict.fromkeys(texts, "") if with_lm else texts
            )
            write_table(experiment.decoded(system) / name / "failures.txt", (failures or {}).get(name, {}))
        tuning = {
            "chosen": {"best": {"ctc_weight": 0.5, "lm_weight": 0, "penalty": 0}},
            "dev_error_rate": score(experiment.references("dev"), sets["dev"], unit).error_rate,
            "networks": _networks_digest(experiment, system),
            "has_lm": with_lm,
        }
        write_json(experiment.decoded(system) / "tuning.json", tuning)
    score_systems(experiment)


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    def _raw_text(self):
        return "".join(each if isinstance(each, str) else each._raw_text() for each in self.children)

    @property
    def text(self):
        return " ".join(self._raw_text().split())

    def descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def names(self):
        classes = self.attributes.get("class", "").split()
        return {self.tag, f"#{self.attributes.get('id')}", *(f".{each}" for each in classes)}

    def select(self, selector):
        """Understands ``tag``, ``.class`` and ``#id``, and a space for "inside"."""
        found = [self]
        for name in selector.split():
            found = [each for parent in found for each in parent.descendants() if name in each.names()]
        return found

    def texts(self, selector):
        return [each.text for each in self.select(selector)]

    def rows(self, selector):
        """The cells that hold text, of each row but the heading."""
        rows = [row for row in self.select(f"{selector} tr") if row.select("td")]
        return [[cell.text for cell in row.children if isinstance(cell, Element) and cell.text] for row in rows]


def parse(html):
    path = [Element("document", {})]

    class Builder(HTMLParser):
        def handle_starttag(self, tag, attributes):
            path[-1].children.append(element := Element(tag, dict(attributes)))
            if tag not in ("meta", "link", "img"):
                path.append(element)

        def handle_endtag(self, tag):
            assert path.pop().tag == tag

        def handle_data(self, data):
            path[-1].children.append(data)

    Builder().feed(html)
    return path[0]


def report(folder, *options):
    assert main(["report", str(folder), *options]) == 0
    return parse((folder / "report.html").read_text(encoding="utf-8"))
