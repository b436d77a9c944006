"""The text of one slide."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Slide:
    lines: tuple[str, ...]  # in reading order; none on a blank slide
    title_lines: int = 0  # how many of the first lines are the title
    is_list: bool = False  # a user listed the lines as terms
    unread: bool = False  # it also has print that OCR could not read, as in a script that the model lacks

    @property
    def title(self) -> str:
        return " ".join(self.lines[: self.title_lines])
