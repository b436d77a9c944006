"""A slide as Whisper's prompt: its terms in a row, the least valuable left out when they do not all fit."""

from collections.abc import Sequence
from typing import NamedTuple

from espnet_ext.slides.settings import Form, PromptSettings
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.terms import slide_terms
from espnet_ext.text.whisper_tokens import WhisperTokens

# What stands before the terms, between them and after them. Whisper takes a prompt for the speech before the clip,
# so all forms but the paper's bring that speech to an end.
_IN_CHINESE: dict[Form, tuple[str, str, str]] = {
    "paper": ("", "，", ""),
    "closed": ("", "、", "。"),
    "labelled": ("关键词:", "、", "。"),
}
_IN_ENGLISH: dict[Form, tuple[str, str, str]] = {
    "paper": ("", ", ", ""),
    "closed": ("", ", ", "."),
    "labelled": ("Keywords: ", ", ", "."),
}


class Prompt(NamedTuple):
    text: str
    tokens: list[int]  # none for a blank slide
    left_out: list[str]

    def describe(self) -> str:
        """One line for a log."""
        sent = f"prompt of {len(self.tokens)} tokens: {self.text.strip()!r}" if self.tokens else "no prompt"
        return f"{sent}; no room for {', '.join(map(repr, self.left_out))}" if self.left_out else sent


def slide_prompt(
    slide: Slide,
    tokens: WhisperTokens,
    language: str | None,
    settings: PromptSettings | None = None,
    keywords: Sequence[str] = (),
) -> Prompt:
    """The title, then the rarest terms of the slide and of the ``keywords`` for its pictures."""
    terms = slide_terms(Slide((*slide.lines, *keywords), slide.title_lines))
    terms += keywords  # also those that are too short or too common for terms, as 猫 is
    if any(map(str.isalpha, slide.title)) and build_prompt([slide.title], tokens, language, settings).tokens:
        terms = [slide.title, *(term for term in terms if term not in slide.title)]
    return build_prompt(terms, tokens, language, settings)


def build_prompt(
    terms: Sequence[str],
    tokens: WhisperTokens,
    language: str | None,
    settings: PromptSettings | None = None,
    limit: int = WhisperTokens.LONGEST_PROMPT,
) -> Prompt:
    """``terms`` come with the most valuable first. Each is sent whole or not at all."""
    form = (settings or PromptSettings()).form
    before, between, after = (_IN_CHINESE if language == "zh" else _IN_ENGLISH)[form]
    sent: list[str] = []
    left_out: list[str] = []
    text, ids = "", list[int]()
    for term in dict.fromkeys(filter(None, (" ".join(term.split()) for term in terms))):
        # Tokens can join across a separator, so only the whole text tells how many there are.
        longer = f" {before}{between.join([*sent, term])}{after}"
        if len(encoded := tokens.encode(longer)) <= limit:
            sent.append(term)
            text, ids = longer, encoded
        else:
            left_out.append(term)
    return Prompt(text, ids, left_out)
