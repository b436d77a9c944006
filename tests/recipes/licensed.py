"""For the recipes whose corpora are licensed: drawn clips, and a recipe's own config at a size that takes seconds."""

from random import Random

import yaml

from espnet_ext.config import read_yaml
from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, draw_frames, synthesise_voice, time_sentence
from espnet_ext.media.mux import write_mp4_with_sound
from tests.recipes.running import EGS


def film(video, script):
    random, speaker = Random(video.name), SPEAKERS["ada"]
    frames = draw_frames(script, speaker.look, random)
    write_mp4_with_sound(video, frames, synthesise_voice(script, speaker.pitch_hz, random))


def say(video, sentence):
    """Returns the words with their times."""
    script = time_sentence(sentence.split(), Random(sentence))
    film(video, script)
    return script.words


def write_small_config(folder, recipe_name, systems, **overrides):
    """Keeps the recipe's tokens, track, curriculum and fine-tuning, with mini's networks and a few updates."""
    recipe, mini = read_yaml(EGS / recipe_name / "vsr1/conf/recipe.yaml"), EGS / "mini/vsr1/conf"
    training = read_yaml(mini / "train.yaml") | {
        "curriculum_conf": read_yaml(EGS / recipe_name / "vsr1/conf" / recipe["asr_config"])["curriculum_conf"],
        "scheduler": "warmuplr",
        "scheduler_conf": {"warmup_steps": 5},
        "num_iters_per_epoch": 4,
        "max_epoch": 2,
        "keep_nbest_models": 1,
    }
    recipe |= {"asr_config": "train.yaml", "lm_config": str(mini / "lm.yaml"), "inference_config": "decode.yaml"}
    recipe["systems"] = {name: recipe["systems"][name] for name in systems}
    recipe["overrides"] = recipe.get("overrides", {}) | overrides
    if "finetuning" in recipe:
        recipe["finetuning"] |= {"max_epoch": 1}
    for name, config in {"recipe": recipe, "train": training, "decode": {"beam_size": 2, "lm_weight": 0.4}}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
    return ["--config", folder / "recipe.yaml", "--lm_args", "--max_epoch 1"]
