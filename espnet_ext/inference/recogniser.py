"""From a video, or its crops, to text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch

from espnet_ext.config import parse_settings
from espnet_ext.datadir.utterance import Region, Utterance
from espnet_ext.errors import ClipError, UserError
from espnet_ext.inference import packed
from espnet_ext.inference.confidence import spell_out, token_confidences
from espnet_ext.inference.search.joint import Search
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.inference.zoo import locate_model
from espnet_ext.lips.extract import Lips, extract_lips
from espnet_ext.lips.store import as_stored
from espnet_ext.lips.view import View, fill_gaps, mean_picture
from espnet_ext.media.clock import FPS
from espnet_ext.models.ctc_lengths import EncodedLengths
from espnet_ext.models.lip_reader import LipReader, greedy_path
from espnet_ext.scoring.transcripts import Transcript
from espnet_ext.tasks.lm import TokenLMTask
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import Tokens

# Attention's memory grows with the square of the length. The longest known test clip (CN-CVS) is 356 s.
LONGEST_UTTERANCE_S = 400


class Networks:
    """A lip reader and its language model, checked against each other and ready to decode."""

    def __init__(self, tokens: Tokens, weights: Path, lm_weights: Path | None, device: str) -> None:
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise UserError("torch sees no GPU. Decode on the CPU, or see 'avsr doctor'.")
        stored = Weights.read(weights)
        self.tokens = tokens
        self.device = device
        self.model: LipReader = stored.build(VSRTask, tokens).to(device)
        self.view = parse_settings(View, stored.architecture["view_conf"], weights)
        self.lm = Weights.read(lm_weights).build(TokenLMTask, tokens).lm.to(device) if lm_weights else None
        self.beam_search = Search(self.model, self.lm)
        self._encoded_length = EncodedLengths.measure(self.model)

    @torch.inference_mode()
    def encode(self, lips: Lips) -> torch.Tensor:
        """(frames, width). A clip is encoded alone, so that its result cannot depend on a batch."""
        if len(lips.frames) > LONGEST_UTTERANCE_S * FPS:
            raise ClipError(f"The clip is longer than {LONGEST_UTTERANCE_S} s. Cut it into sentences.")
        if not self._encoded_length(len(lips.frames)):
            raise ClipError(f"The clip has {len(lips.frames)} frames, too few for this model's subsampling.")
        frames = fill_gaps(self.view.apply(lips.frames), lips.face_found)
        features = self.model.read_lips(
            torch.from_numpy(frames)[None].to(self.device),
            torch.tensor([len(frames)], device=self.device),
            torch.from_numpy(mean_picture(frames, lips.face_found))[None].to(self.device),
        )
        return self.model.encode_features(*features)[0][0]

    @torch.inference_mode()
    def search(self, encoded: Sequence[torch.Tensor], settings: SearchSettings) -> list[Transcript]:
        if settings.greedy_ctc:
            if self.model.ctc is None:
                raise UserError("greedy_ctc needs a model with a CTC layer, and this one has ctc_weight 0. Remove it.")
            paths = (greedy_path(self.model.ctc.log_softmax(frames[None])[0]) for frames in encoded)
            return [Transcript(self.tokens.decode(path)) for path in paths]
        return [
            spell_out(self.tokens, nbest[0][0], token_confidences(nbest)) if nbest else Transcript("", ())
            for nbest in self.beam_search(encoded, settings)
        ]


class Recogniser:
    """A packed model: ``Recogniser.load("exp/best").transcribe("clip.mp4")``."""

    def __init__(self, networks: Networks, description: packed.Description) -> None:
        self.networks = networks
        self.description = description

    @classmethod
    def load(cls, source: str | Path, device: str | None = None) -> Self:
        """``source`` is a folder, an archive, a URL or a hub name. ``device`` defaults to a GPU if there is one."""
        folder = locate_model(source)
        description = packed.read_description(folder)
        networks = Networks(
            Tokens.load(folder, description.token_type),
            folder / packed.WEIGHTS,
            folder / packed.LM_WEIGHTS if description.search.lm_weight else None,
            device or ("cuda" if torch.cuda.is_available() else "cpu"),
        )
        return cls(networks, description)

    def crop(
        self,
        video: str | Path,
        region: Sequence[float] | None = None,
        landmarks: str | Path | None = None,
        mouth: bool | None = None,
    ) -> Lips:
        """The crops as the model's training saw them.

        Args:
            region: left, top, right and bottom of the speaker's face, in fractions of the picture.
            landmarks: a file of 68 points a frame, instead of tracking.
            mouth: whether the video is already cropped to the mouth; by default, as in training.
        """
        path = Path(video)
        changes: dict[str, object] = {"longest_clip_s": LONGEST_UTTERANCE_S}
        if mouth is not None:
            changes["source"] = "mouth" if mouth else "face"
        utterance = Utterance(
            path.stem,
            path.stem,
            path,
            region=Region(*region) if region else None,
            landmarks=Path(landmarks) if landmarks else None,
        )
        lips = extract_lips(utterance, self.description.crop.model_copy(update=changes))
        return Lips(as_stored(lips.frames), lips.face_found)

    def read(self, lips: Lips) -> Transcript:
        return self.networks.search([self.networks.encode(lips)], self.description.search)[0]

    def transcribe(self, video: str | Path) -> str:
        """The words spoken in a video. A ``ClipError`` says why if it cannot be read."""
        return self.read(self.crop(video)).text
