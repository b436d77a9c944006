"""The package as users install it: outside the checkout, with today's releases of its dependencies.

pytest's --install chooses the way: from a wheel, from a git URL, or with the lowest versions that are allowed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from PIL import Image

from espnet_ext.corpora.generated.piper_voice import PiperVoice
from espnet_ext.starter.shipped import list_recipes
from tests.media.recordings import H264, ffmpeg
from tests.slides.drawing import draw_slide

ROOT = Path(__file__).parents[2]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check", "-q"]
PATH = os.pathsep.join([os.defpath, str(Path(shutil.which("git") or "git").parent)])


def call(*words, cwd, **variables):
    """No environment is active, and nothing leads back to the checkout."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("AVSR_", "PYTHON"))}
    done = subprocess.run(words, cwd=cwd, env=kept | {"PATH": PATH} | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files, with a run's leftovers beside them."""
    folder = tmp_path_factory.mktemp("source")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for name in ("exp/conf/train.yaml", "exp/run.sh", "downloads/clip.mp4"):
        (folder / "egs2/mini/vsr1" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "egs2/mini/vsr1" / name).write_text("left over")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add everything"]):
        call(*git, *words, cwd=folder)
    return folder


def uv_install(environment, *words):
    """Without the checkout's settings, whose overrides users do not get."""
    uv = next(ROOT.glob("tools/.setup/*uv/bin/uv"), None) or shutil.which("uv")
    assert uv, "uv is missing: run tools/setup.sh, or put uv on PATH"
    options = ["--no-config", "--python", environment / "bin/python"]
    call(uv, "pip", "install", *options, *words, cwd=environment, UV_SYSTEM_CERTS="1")


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory, request):
    """A new environment, which shares nothing with the tests' own, nor with the lock."""
    folder, way = tmp_path_factory.mktemp("installed"), request.config.getoption("--install")
    environment = folder / "env"
    venv.create(environment, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--no-compile"]
    try:
        if way == "git":
            call(*pip, f"git+file://{source}", cwd=folder)
        else:
            call(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=folder)
            (wheel,) = folder.glob("*.whl")
            if way == "lowest":  # pip cannot choose so
                requirements = ["--resolution", "lowest-direct", "--requirements", source / "pyproject.toml"]
                uv_install(environment, *requirements, wheel)
            else:
                # As where torch is there already. pip would fetch and unpack 5 GB that uv links from its cache.
                uv_install(environment, f"torch=={version('torch').partition('+')[0]}")
                call(*pip, wheel, cwd=folder)
        yield environment
    finally:
        shutil.rmtree(environment)


def package_in(environment):
    return environment / "lib/python3.12/site-packages/espnet_ext"


def test_it_has_the_package_and_the_recipes_and_no_leftovers(source, installed):
    files = files_in(package_in(installed))
    recipes = {name: content for name, content in files.items() if name.startswith("egs2/")}
    assert {name: files[name] for name in files.keys() - recipes.keys()} == files_in(source / "espnet_ext")
    assert {f"egs2/{name}/run.sh" for name in list_recipes()} <= recipes.keys()
    tracked = set(call("git", "ls-files", "egs2", cwd=source).split())
    assert recipes.keys() == tracked - {"egs2/TEMPLATE/path.sh", "egs2/TEMPLATE/README.md"}


def test_a_git_url_installs_the_same_files(source, installed, tmp_path):
    words = [*OFFLINE, "--no-compile", "--target", tmp_path, f"git+file://{source}"]
    call(sys.executable, "-m", "pip", "install", *words, cwd=tmp_path)
    assert files_in(tmp_path / "espnet_ext") == files_in(package_in(installed))


def test_the_doctor_finds_it_whole(installed, tmp_path):
    where = call(installed / "bin/python", "-c", "import espnet_ext; print(espnet_ext.__file__)", cwd=tmp_path)
    assert Path(where.strip()).parent == package_in(installed)
    assert re.search(r"^ok +training ", call(installed / "bin/avsr", "doctor", cwd=tmp_path), re.MULTILINE)


def test_the_mini_recipe_runs_through_every_stage(installed, tmp_path):
    call(installed / "bin/avsr", "new", "my trial", "--from", "mini", cwd=tmp_path)
    few = ["--train_clips", "4", "--dev_clips", "1", "--test_clips", "1", "--test_sets", "test", "--nj", "1"]
    call("my trial/run.sh", *few, "--asr_args", "--max_epoch 1 --num_iters_per_epoch 2", cwd=tmp_path)
    systems = yaml.safe_load((tmp_path / "my trial/conf/recipe.yaml").read_text())["systems"]
    labels = {*systems, *(f"{name}.no_lm" for name in systems), "rover"}
    rows = json.loads((tmp_path / "my trial/exp/results.json").read_text())
    assert {(row["system"], row["set"]) for row in rows} == set(product(labels, ("dev", "test")))
    assert (tmp_path / "my trial/exp/best/model.safetensors").is_file()
    assert str(installed / "bin/python") in (tmp_path / "my trial/run.sh").read_text()


def test_a_talk_is_spelled_as_its_slide_is(installed, ocr_models, tmp_path):
    Image.fromarray(draw_slide("Arctic plankton", ["Animals: Calanus, Themisto, Limacina"])).save(tmp_path / "a.png")
    speech = PiperVoice().speak("Both Calanus and Themisto live in the cold water.")
    soundfile.write(tmp_path / "a.flac", np.pad(speech, (16000, 7 * 16000 - len(speech))), 16000)
    ffmpeg("-loop 1 -r 2 -t 8 -i", tmp_path / "a.png", "-i", tmp_path / "a.flac", H264, tmp_path / "talk.mp4")
    command = [installed / "bin/avsr", "transcribe", "talk.mp4", "--model", "openai/whisper-tiny", "--format", "srt"]
    subtitles = call(*command, cwd=tmp_path, AVSR_OCR_MODELS=str(ocr_models))
    assert "-->" in subtitles and "Themisto" in subtitles and "Limacina" not in subtitles
