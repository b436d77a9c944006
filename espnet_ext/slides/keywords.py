"""What a slide's picture shows, in a few words, from a vision-language model."""

import re
import sys
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
from PIL import Image

from espnet_ext.errors import UserError
from espnet_ext.precision import half_precision
from espnet_ext.slides.rarity import rarity, words_of
from espnet_ext.slides.settings import PAPER_QUESTION
from espnet_ext.text.normalise import HAN

MOST_KEYWORDS = 10
_MOST_NEW_TOKENS = 64
_MOST_WORDS_IN_ITEM = 3
_CONTENT_WORD = 3.4  # the rarity from which a word of a sentence says something of the picture
_ABOUT_THE_PICTURE = {"image", "picture", "photo", "shows", "contains", "depicts", "displays", "图片", "图像", "图中"}
_SEPARATOR = re.compile(r"[,，、;；:：。\n]|\.(?!\w)")
_ITEM_START = re.compile(r"^(?:and )?(?:(?:an?|the) )?", re.IGNORECASE)
# InternVL sees square tiles of this side, with ImageNet's statistics.
_TILE, _MOST_TILES = 448, 12
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
_INTERNVL_IMPORTS = ("timm", "einops")


def parse_keywords(answer: str) -> list[str]:
    """The items of a list. Small models answer in a sentence, which gives its content words."""
    keywords: dict[str, str] = {}
    for item in _SEPARATOR.split(answer):
        words = words_of(item)
        item = _ITEM_START.sub("", item.strip(" \t\r*-•\"'“”"))
        is_item = len(words) <= _MOST_WORDS_IN_ITEM and not _ABOUT_THE_PICTURE & {word.lower() for word in words}
        for keyword in [item] if is_item else _content_words(words):
            is_word = sum(map(str.isalpha, keyword)) > 1 or HAN.match(keyword)
            if is_word and keyword.lower() not in _ABOUT_THE_PICTURE:
                keywords.setdefault(keyword.lower(), keyword)
    return list(keywords.values())[:MOST_KEYWORDS]


def _content_words(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if before.lower() in ("a", "an", "the") or rarity(word) >= _CONTENT_WORD]


def internvl_tiles(rgb: np.ndarray) -> np.ndarray:
    """float32 (tiles, 3, 448, 448): the grid closest to the picture's shape, row by row, then the whole picture."""
    height, width = rgb.shape[:2]
    grids = [(across, down) for across in range(1, _MOST_TILES + 1) for down in range(1, _MOST_TILES // across + 1)]
    closest = min(abs(width / height - across / down) for across, down in grids)
    best = sorted(grid for grid in grids if abs(width / height - grid[0] / grid[1]) == closest)
    # Of grids of one shape, the largest that the picture would fill by half.
    across, down = max([best[0], *(grid for grid in best if 2 * width * height > grid[0] * grid[1] * _TILE**2)])
    picture = Image.fromarray(rgb)
    grid = np.asarray(picture.resize((across * _TILE, down * _TILE), Image.Resampling.BICUBIC))
    tiles = list(grid.reshape(down, _TILE, across, _TILE, 3).swapaxes(1, 2).reshape(-1, _TILE, _TILE, 3))
    if len(tiles) > 1:
        tiles.append(np.asarray(picture.resize((_TILE, _TILE), Image.Resampling.BICUBIC)))
    return ((np.stack(tiles).astype(np.float32) / 255 - _MEAN) / _DEVIATION).transpose(0, 3, 1, 2)


def needs_remote_code(name: str, trusted: str | None) -> bool:
    """Whether the model brings its own code. That is refused unless ``trusted`` is its name and the code can run.

    Loads no weights.
    """
    import transformers

    try:
        config, _ = transformers.PreTrainedConfig.get_config_dict(name)
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from None
    needed = "auto_map" in config and config.get("model_type") not in transformers.CONFIG_MAPPING
    if needed and trusted != name:
        raise UserError(
            f"{name} runs Python code from its own repository. If you trust that code, allow it by name: "
            f"'trust_remote_code: {name}' among the recipe's slide settings, or --trust_remote_code {name}."
        )
    if needed and config.get("model_type") != "internvl_chat":
        raise UserError(f"{name} has an interface of its own. Name InternVL, or a model that transformers includes.")
    if needed and (missing := [package for package in _INTERNVL_IMPORTS if not find_spec(package)]):
        # timm brings torchvision, whose newest release would replace torch, and whose build must be torch's.
        build = version("torch").partition("+")[2]
        index = f" --extra-index-url https://download.pytorch.org/whl/{build}" if build else ""
        raise UserError(
            f"The code of {name} needs {' and '.join(missing)}. "
            f"Install that with: {sys.executable} -m pip install {' '.join(missing)} torch=={version('torch')}{index}"
        )
    return needed


def _cannot_load(name: str, error: Exception) -> UserError:
    reason = str(error).strip().partition("\n")[0][:200]
    return UserError(
        f"Cannot load the vision-language model {name} ({reason}). Give its name on Hugging Face or its folder, "
        "or write the files of keywords yourself."
    )


class KeywordModel:
    def __init__(
        self, name: str, question: str = PAPER_QUESTION, trust_remote_code: str | None = None, device: str = "cpu"
    ) -> None:
        import torch
        import transformers

        self._question = question
        self._is_remote = needs_remote_code(name, trust_remote_code)
        on_cpu = torch.device(device).type == "cpu"
        dtype = torch.float32 if on_cpu else getattr(torch, half_precision())
        kinds: tuple[Any, Any] = (
            (transformers.AutoTokenizer, transformers.AutoModel)
            if self._is_remote
            else (transformers.AutoProcessor, transformers.AutoModelForImageTextToText)
        )
        try:
            self._processor = kinds[0].from_pretrained(name, trust_remote_code=self._is_remote)
            model = kinds[1].from_pretrained(name, trust_remote_code=self._is_remote, dtype=dtype)
        except (OSError, ValueError, ImportError, AttributeError) as error:  # the last two: code for an older release
            raise _cannot_load(name, error) from None
        self._model = model.to(device).eval()
        if hasattr(getattr(self._processor, "image_processor", None), "do_image_splitting"):
            # SmolVLM would look at 13 crops of a slide. Its objects show in one, and OCR reads its print.
            self._processor.image_processor.do_image_splitting = False

    def keywords(self, rgb: np.ndarray) -> list[str]:
        return parse_keywords(self.answer(rgb))

    def answer(self, rgb: np.ndarray) -> str:
        """``rgb``: uint8 (height, width, 3). The search is greedy, so the answer is repeatable."""
        import torch

        model, search = self._model, {"max_new_tokens": _MOST_NEW_TOKENS, "do_sample": False}
        with torch.inference_mode():
            if self._is_remote:
                tiles = torch.from_numpy(internvl_tiles(rgb)).to(model.device, model.dtype)
                return model.chat(self._processor, tiles, f"<image>\n{self._question}", search)
            content = [{"type": "image", "image": Image.fromarray(rgb)}, {"type": "text", "text": self._question}]
            inputs = self._processor.apply_chat_template(
                [{"role": "user", "content": content}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            ).to(model.device, model.dtype)
            tokens = model.generate(**inputs, **search)[0, inputs["input_ids"].shape[1] :]
        return self._processor.decode(tokens, skip_special_tokens=True).strip()
