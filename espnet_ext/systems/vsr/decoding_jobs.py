"""What runs inside the jobs of stage 7. Each clip is encoded once, however many settings are tried."""

import time
from dataclasses import astuple
from functools import lru_cache
from itertools import batched
from pathlib import Path
from typing import Any

from espnet_ext.errors import ClipError
from espnet_ext.files import write_json
from espnet_ext.inference.recogniser import Networks
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.media.clock import FPS
from espnet_ext.pipeline.fingerprint import size_and_time
from espnet_ext.progress import report_progress
from espnet_ext.scoring.transcripts import Transcript
from espnet_ext.systems.shared.cropping import open_crops
from espnet_ext.text.tokens import Tokens, TokenType


@lru_cache(maxsize=1)
def _load_once(tokens: Tokens, weights: Path, lm: Path | None, device: str, _sizes_and_times: object) -> Networks:
    """A worker takes a system's shards one after another, and keeps its networks between them."""
    return Networks(tokens, weights, lm, device)


def _load(token_dir: str, token_type: TokenType, weights: str, lm_weights: str | None, device: str) -> Networks:
    files = Path(weights), Path(lm_weights) if lm_weights else None
    stamps = tuple(file and size_and_time(file) for file in files)
    return _load_once(Tokens.load(Path(token_dir), token_type), *files, device, stamps)


def shard_job(
    networks: dict[str, Any], crops: str, batch_size: int, ids: list[str], searches: list[dict[str, Any]], shard: str
) -> None:
    """Writes the transcripts of each search. A clip that cannot be read keeps its row, empty."""
    store, loaded = open_crops(Path(crops), ids), _load(**networks)
    found: list[dict[str, Any]] = [
        {"transcripts": dict.fromkeys(ids, astuple(Transcript("", ()))), "decoding_s": 0.0} for _ in searches
    ]
    failures = {key: store.rejected[key] for key in ids if key in store.rejected}
    by_length = sorted((key for key in ids if key not in failures), key=store.frame_counts.__getitem__)
    for number, batch in enumerate(batched(by_length, batch_size)):
        report_progress(number * batch_size, len(by_length), "clips")
        started, encoded = time.perf_counter(), {}
        for key in batch:
            try:
                encoded[key] = loaded.encode(store.lips(key))
            except ClipError as error:
                failures[key] = str(error)
        encoding_s = time.perf_counter() - started
        for settings, result in zip(searches, found, strict=True) if encoded else ():
            started = time.perf_counter()
            transcripts = loaded.search([*encoded.values()], SearchSettings(**settings))
            result["transcripts"].update(zip(encoded, map(astuple, transcripts), strict=True))
            result["decoding_s"] += encoding_s + time.perf_counter() - started
    video_s = sum(store.frame_counts[key] for key in ids if key not in failures) / FPS
    write_json(Path(shard), {"searches": found, "failures": failures, "video_s": video_s})
