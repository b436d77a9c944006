"""How often a slide turns a rare word into a like word with another meaning, as hyper- into hypo-.

A synthetic voice says the sentences of sibling_terms.yaml. Every change is wrong, and is printed.
"""

import argparse
import json
from pathlib import Path

import yaml
from side_by_side import run

import espnet_ext
from espnet_ext.corpora.generated.piper_voice import PiperVoice
from espnet_ext.files import read_text
from espnet_ext.slides.glossary import Glossary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai/whisper-small")
    model, voice = espnet_ext.load(parser.parse_args().model).model, PiperVoice()
    groups, changes = yaml.safe_load(read_text(Path(__file__).with_suffix(".yaml"))), []
    for group in groups:
        context = espnet_ext.Context("en", glossary=Glossary({"slide": list(group)}))
        (encoded,) = model.encode([espnet_ext.Clip(voice.speak(" ".join(group.values())))])
        ((best,),) = model.search([encoded], contexts=[context])
        plain = "".join(word.text for word in model.align(encoded, best))
        changes += [[each.heard, each.written] for each in model.accept(plain, best.proposals)]
    print(json.dumps({"sentences": sum(map(len, groups)), "changes": changes}))


if __name__ == "__main__":
    run(main)
