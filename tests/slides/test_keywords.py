import json
import sys
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

from espnet_ext.errors import UserError
from espnet_ext.slides.extract import extract_slides
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.slides.keywords import KeywordModel, internvl_tiles, parse_keywords
from espnet_ext.slides.pictures import read_slide_picture
from espnet_ext.slides.settings import PAPER_QUESTION, SlideSettings


@pytest.mark.parametrize(
    ("answer", "keywords"),
    [
        ("Lemon, roast duck, a plate, lemon, and chopsticks.", ["Lemon", "roast duck", "plate", "chopsticks"]),
        ("柠檬，鸭、盘子。", ["柠檬", "鸭", "盘子"]),
        ("1. lemon\n2. duck", ["lemon", "duck"]),
        ("The image shows a lemon next to a duck on the plate.", ["lemon", "duck", "plate"]),
        ("The man is looking at the camera.", ["man", "camera"]),
        ("", []),
    ],
)
def test_keywords_from_a_list_or_a_sentence(answer, keywords):
    assert parse_keywords(answer) == keywords


def test_smolvlm_names_what_a_picture_shows(grid, tmp_path):
    face = grid / "s1/bbaf2n.mp4"
    Image.fromarray(np.full_like(read_slide_picture(face), 255)).save(tmp_path / "blank.png")
    settings = SlideSettings(ocr=False, keyword_model="HuggingFaceTB/SmolVLM-256M-Instruct")
    extract_slides({"face": face, "blank": tmp_path / "blank.png"}, tmp_path / "out", settings)
    slides = read_slide_folder(tmp_path / "out")
    assert {"man", "person", "blue", "hair", "shirt"} & set(" ".join(slides["face"].keywords).lower().split())
    assert slides["blank"].keywords == []


def test_a_wide_slide_is_cut_into_internvls_tiles():
    rgb = np.zeros((1080, 1920, 3), np.uint8)
    rgb[:540, 1440:] = 255
    tiles = internvl_tiles(rgb)  # four across and two down, and the whole
    assert tiles.shape == (9, 3, 448, 448)
    assert np.flatnonzero(tiles.mean(axis=(1, 2, 3)) > 0).tolist() == [3]
    assert len(internvl_tiles(np.zeros((300, 300, 3), np.uint8))) == 1


def test_a_models_own_code_runs_only_when_allowed_by_name(tmp_path, monkeypatch):
    """The model is a stand-in with InternVL's ``chat`` method."""
    import transformers

    class Chatting:
        device, dtype = "cpu", None
        to = eval = lambda self, *args: self

        def chat(self, tokenizer, tiles, question, search):
            assert (tiles.shape, question, search["do_sample"]) == (
                (1, 3, 448, 448),
                f"<image>\n{PAPER_QUESTION}",
                False,
            )
            return "柠檬，鸭"

    trusted = []
    monkeypatch.setattr("espnet_ext.slides.keywords.find_spec", lambda package: True)
    for kind in (transformers.AutoTokenizer, transformers.AutoModel):
        monkeypatch.setattr(
            kind, "from_pretrained", lambda name, **more: trusted.append(more["trust_remote_code"]) or Chatting()
        )
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "internvl_chat", "auto_map": {"AutoModel": "m.M"}}))
    for allowed in (None, "another/model"):
        with pytest.raises(UserError, match=f"--trust_remote_code {tmp_path}"):
            KeywordModel(str(tmp_path), trust_remote_code=allowed)
    assert trusted == []
    model = KeywordModel(str(tmp_path), trust_remote_code=str(tmp_path))
    assert (model.keywords(np.zeros((64, 64, 3), np.uint8)), trusted) == (["柠檬", "鸭"], [True, True])


def test_a_package_that_internvl_lacks_is_named_before_any_ocr(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    monkeypatch.setattr("espnet_ext.slides.ocr.Ocr.read", lambda *args: pytest.fail("OCR was spent"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "internvl_chat", "auto_map": {"AutoModel": "m.M"}}))
    Image.new("RGB", (64, 64)).save(tmp_path / "slide.png")
    settings = SlideSettings(keyword_model=str(tmp_path), trust_remote_code=str(tmp_path))
    monkeypatch.setattr("espnet_ext.slides.keywords.version", lambda package: "2.14.1+cu126")
    with pytest.raises(UserError, match=r"needs timm.*pip install timm torch==2.14.1\+cu126 --extra-index.*/cu126"):
        extract_slides({"u": tmp_path / "slide.png"}, tmp_path / "out", settings)


@pytest.mark.parametrize(("in_hardware", "expected"), [(True, "torch.bfloat16"), (False, "torch.float16")])
def test_a_gpu_that_only_emulates_bfloat16_gets_float16(in_hardware, expected, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "idefics3"}))
    with (
        patch("torch.cuda.is_bf16_supported", lambda including_emulation=True: including_emulation or in_hardware),
        patch("transformers.AutoProcessor.from_pretrained"),
        patch("transformers.AutoModelForImageTextToText.from_pretrained") as load,
    ):
        KeywordModel(str(tmp_path), device="cuda")
    assert str(load.call_args.kwargs["dtype"]) == expected
