"""A picture's text, read by PaddleOCR in a process of its own, which takes its memory with it when it ends."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from espnet_ext.errors import UserError
from espnet_ext.slides.layout import Box, arrange
from espnet_ext.slides.ocr_models import NoOcrModels, find_models
from espnet_ext.slides.pictures import within_limit
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.unread import has_unread_print

READS_PER_PROCESS = 200  # PaddleOCR's memory grows with each new shape of picture and line
_LEAST_CONFIDENCE = 0.6  # under it, a line is mostly texture in a photograph
_MOST_THREADS = 4


def _usual_threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(int(asked) if asked.isdigit() and int(asked) else cores, _MOST_THREADS)


class Ocr:
    """No models are needed, and no process starts, until the first picture, ``start`` or ``warm_up``."""

    def __init__(self, models: Path | None = None, threads: int | None = None) -> None:
        self._models = models
        self.threads = threads or _usual_threads()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = False
        self._cleanup = ExitStack()
        self.calls = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        if not self._process:
            self._launch(find_models(self._models))
        if not self._is_ready:
            self._ask(b"")
            self._is_ready = True

    def warm_up(self) -> None:
        """Lets the process load beside other work. It may not be needed, so nothing is fetched and nothing fails."""
        if not self._process and self.threads > 1:
            with suppress(NoOcrModels):
                self._launch(find_models(self._models, fetch=False))

    def _launch(self, models: Sequence[Path]) -> None:
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="avsr-ocr-"))
        self._log = Path(scratch, "log")
        # -P: a file in the user's working folder must not stand in for a library.
        command = [sys.executable, "-P", "-m", "espnet_ext.slides.ocr_worker", scratch, str(self.threads)]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*command, *map(str, models)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )

    def read(self, rgb: np.ndarray) -> Slide:
        """``rgb``: uint8 (height, width, 3)."""
        self.start()
        rgb = within_limit(rgb)
        boxes = self._ask(json.dumps(rgb.shape).encode() + b"\n" + rgb.tobytes())["boxes"]
        self.calls += 1
        if self.calls % READS_PER_PROCESS == 0:
            self.close()
        lines = [(Box(*box), confidence) for confidence, *box in boxes]
        slide = arrange((line for line, confidence in lines if confidence >= _LEAST_CONFIDENCE), len(rgb))
        return replace(slide, unread=has_unread_print(lines, len(rgb)))

    def close(self) -> None:
        """End the process. A later picture starts another."""
        if self._process:
            process, self._process, self._is_ready = self._process, None, False
            with suppress(BrokenPipeError), process:
                process.kill()
        self._cleanup.close()

    def _ask(self, request: bytes) -> dict[str, Any]:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
        if line := self._process.stdout.readline():
            answer = json.loads(line)
        else:
            status = self._process.wait()
            said = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            answer = {
                "error": f"The OCR process ended with status {status} ({said or 'no message'}). "
                "Check the free memory and run avsr doctor, or pass --slides none."
            }
        if "error" in answer:
            self.close()
            raise UserError(answer["error"])
        return answer
