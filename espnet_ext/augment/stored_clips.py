"""A set's stored crops and sound, as distortions take them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from espnet_ext.augment.sources import Donors
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.store import CropStore
from espnet_ext.lips.view import fill_gaps
from espnet_ext.media.clock import SAMPLES_PER_FRAME

_KEPT_CLIPS = 128  # each is borrowed from many times


class StoredClips:
    def __init__(self, store: CropStore, view: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        """``view`` turns stored frames into those that are to be distorted."""
        self._store, self._view = store, view
        self.lips = lru_cache(_KEPT_CLIPS)(self._read_lips)
        self.samples = lru_cache(_KEPT_CLIPS)(self._read_samples)
        self.donors = Donors(store.frame_counts, lambda clip_id: self.lips(clip_id).frames, self.samples)

    def _read_lips(self, clip_id: str) -> Lips:
        lips = self._store.lips(clip_id)
        return Lips(fill_gaps(self._view(lips.frames), lips.face_found), lips.face_found)

    def _read_samples(self, clip_id: str) -> np.ndarray:
        """Silence for a clip without sound."""
        samples = self._store.audio(clip_id)
        if samples is None:
            return np.zeros(self._store.frame_counts[clip_id] * SAMPLES_PER_FRAME, np.float32)
        return samples
