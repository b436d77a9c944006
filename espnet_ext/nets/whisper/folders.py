"""Finding the files of a Whisper that transformers saved, in a folder or on the hub."""

import logging
from pathlib import Path

from espnet_ext.downloads import hub_failures
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json
from espnet_ext.text.whisper_tokens import ADDED, GENERATION, MERGES, TOKENIZER, VOCABULARY

log = logging.getLogger(__name__)

CONFIG = "config.json"
# In order of preference. OpenAI's repositories hold the weights in several formats, and only one is fetched.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")


def whisper_folder(name: str | Path, weights: bool = True) -> Path:
    """The folder itself, or the cache's copy of ``owner/model[@revision]``, fetched if it is not whole."""
    if Path(name).is_dir():
        _check_is_whisper(Path(name), name)
        return Path(name)
    if Path(name).exists():
        raise UserError(f"{name} is a file. Give the folder of a Whisper saved by transformers, or its hub name.")
    return _from_hub(str(name), weights)


def weight_files(folder: Path) -> list[Path]:
    for name in WEIGHTS:
        if (folder / name).is_file():
            parts = _parts(folder / name)
            if missing := [part for part in parts if not (folder / part).is_file()]:
                raise UserError(f"{folder} lacks {name_some(missing)}, which {name} lists. Copy the whole model.")
            return [folder / part for part in parts]
    raise UserError(f"{folder} has no weights: expected one of {', '.join(WEIGHTS)}.")


def _parts(weights: Path) -> list[str]:
    if weights.suffix != ".json":
        return [weights.name]
    match read_json(weights):
        case {"weight_map": dict(file_by_weight)}:
            return sorted(set(map(str, file_by_weight.values())))
    raise UserError(f"{weights} has no weight_map. Fetch or copy it again.")


def _check_is_whisper(folder: Path, name: str | Path) -> None:
    config = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    if not isinstance(config, dict) or config.get("model_type") != "whisper":
        raise UserError(
            f"{name} is not a Whisper saved by transformers, such as openai/whisper-small: "
            f'it has no {CONFIG} with "model_type": "whisper".'
        )


def _from_hub(name: str, weights: bool) -> Path:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    repository, _, wanted = name.partition("@")
    revision = wanted or None

    def fetch(file: str) -> Path | None:
        """None if the repository has no such file. The cache remembers that too, so a second run needs no network."""
        if (cached := try_to_load_from_cache(repository, file, revision=revision)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        try:
            path = Path(hf_hub_download(repository, file, revision=revision))
        except errors.RemoteEntryNotFoundError:
            return None
        log.info("Fetched %s of %s.", file, repository)
        return path

    with hub_failures(name):
        if (config := fetch(CONFIG)) is None:
            raise UserError(f"{name} on the hub is not a Whisper saved by transformers: it has no {CONFIG}.")
        _check_is_whisper(config.parent, name)
        revision = config.parent.name  # the commit, so that all files land in this folder
        fetch(GENERATION)
        if not fetch(TOKENIZER):
            for file in (VOCABULARY, MERGES, ADDED):
                fetch(file)
        if weights and (first := next(filter(None, map(fetch, WEIGHTS)), None)):
            for part in _parts(first):
                fetch(part)
        return config.parent
