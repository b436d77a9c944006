"""What is read from the slides of a corpus, and by which models."""

from pathlib import Path
from typing import Literal, get_args

from espnet_ext.config import Settings

Kind = Literal["ocr", "keywords", "summary"]  # of a slide's texts
KINDS: tuple[Kind, ...] = get_args(Kind)
Form = Literal["paper", "closed", "labelled"]

PAPER_QUESTION = "Summarize the objects in the image using ten words, separated by commas."


class SlideSettings(Settings):
    ocr: bool = True
    ocr_models: Path | None = None  # by default $AVSR_OCR_MODELS, or else PaddleOCR's hub
    keyword_model: str | None = None  # a vision-language model's name on the hub, or its folder
    question: str = PAPER_QUESTION
    trust_remote_code: str | None = None  # the name of the one model whose own Python code may run


class PromptSettings(Settings):
    form: Form = "closed"
