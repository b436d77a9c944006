"""Small experiment folders. Nothing is trained; tests/recipes has the reports of real runs."""

import shlex
from dataclasses import dataclass, field
from html.parser import HTMLParser

import numpy as np
import torch
from espnet2.train.reporter import Reporter
from torch.utils.tensorboard import SummaryWriter

from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.files import read_json, write_json, write_text
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.store import writing_shard
from espnet_ext.scoring.errors import pooled, score
from espnet_ext.systems.shared.experiment import claim
from espnet_ext.systems.shared.networks import digest_networks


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


def new_run(tmp_path, task="vsr", name="exp"):
    claim(tmp_path / name, task)
    return tmp_path / name


def add_result(folder, system, name, files, condition="clean", unit="word", references=None, fold=False, **more):
    """A row of results.json. ``files`` has each draw's transcripts by its path."""
    for path, texts in files.items():
        write_table(folder / path, texts)
    scored = pooled(
        [score(references or read_table(folder / "data" / name / "text"), each, unit, fold) for each in files.values()]
    )
    row = {"system": system, "set": name, "condition": condition, **scored.as_row(), **more}
    path = folder / "results.json"
    write_json(path, [*(read_json(path) if path.exists() else []), row])


def finish(folder, outputs, unit="word", failures=None, with_lm=False, command=("run.sh",)):
    """Stand in for stages 4 to 9 of vsr1. ``outputs`` is system -> set -> id -> text."""
    write_text(folder / "tokens/tokens.txt", "a\n")
    write_text(folder / "RESULTS.md", f"# Results\n\n    {shlex.join(command)}\n")
    lm = folder / "lm/model.safetensors" if with_lm else None
    if lm:
        write_text(lm, "lm")
    for system, sets in outputs.items():
        write_text(weights := folder / system / "model.safetensors", system)
        write_json(
            folder / system / "decode/tuning.json", {"networks": digest_networks(weights, lm, folder / "tokens")}
        )
        for name, texts in sets.items():
            decoded = folder / system / "decode" / name
            write_table(decoded / "text", texts)
            write_table(decoded / "failures.txt", (failures or {}).get(name, {}))
            if (folder / "data" / name / "text").exists():
                add_result(folder, system, name, {decoded / "text": texts}, unit=unit)
                if with_lm:
                    add_result(folder, f"{system}.no_lm", name, {decoded / "text.no_lm": dict.fromkeys(texts, "")})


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


def assert_report_has_the_results(expdir, tmp_path):
    """Of a real run: every row is shown with its counts, and its transcripts were scored again to the same."""
    assert main(["report", str(expdir), "-o", str(tmp_path / "report.html")]) == 0
    page = parse((tmp_path / "report.html").read_text(encoding="utf-8"))
    rows = read_json(expdir / "results.json")
    shown = [
        cells[:-1] if "on terms" in table.text else cells
        for table in page.select(".systems")
        for cells in table.rows("")
    ]
    expected = [
        [row["system"], f"{row['error_rate']:.2f}", *(f"{row[key]:,}" for key in ("sub", "del", "ins"))] for row in rows
    ]
    assert sorted(cells[:2] + cells[-3:] for cells in shown) == sorted(expected)
    assert not page.texts(".warning")
