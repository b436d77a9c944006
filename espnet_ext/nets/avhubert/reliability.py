"""How far each stream can be trusted, frame by frame."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from espnet_ext.nets.avhubert.filterbank import AUDIO_WIDTH


class ReliabilityEstimator(nn.Module):
    """Reads each stream, and how the backbone's encodings of the one and of the other differ.

    Noise and blur show in a stream itself. Speech from another utterance does not: it shows in the streams'
    disagreement, and the cuts at its ends show which is at fault. A recurrent layer carries that across the span.
    """

    def __init__(self, video_width: int, encoder_width: int, width: int) -> None:
        super().__init__()
        self.audio = nn.Linear(AUDIO_WIDTH, width)
        self.video = nn.Linear(video_width, width)
        self.disagreement = nn.Linear(encoder_width, width)
        self.context = nn.GRU(3 * width + 2, width, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * width, 2)

    def forward(
        self,
        audio: torch.Tensor,
        video: torch.Tensor,
        heard: torch.Tensor,
        seen: torch.Tensor,
        present: torch.Tensor,
        lengths: torch.Tensor,
    ) -> torch.Tensor:
        """Logits (batch, frames, 2). ``heard`` and ``seen`` are the encodings of audio alone and of video alone."""
        has_audio, has_video = present.split(1, dim=2)
        evidence = torch.cat(
            [
                functional.gelu(self.audio(audio)) * has_audio,
                functional.gelu(self.video(functional.layer_norm(video, video.shape[2:]))) * has_video,
                functional.gelu(self.disagreement((heard - seen).abs())) * (has_audio & has_video),
                present,
            ],
            dim=2,
        )
        packed = pack_padded_sequence(evidence.float(), lengths.cpu(), batch_first=True, enforce_sorted=False)
        with torch.autocast(evidence.device.type, enabled=False):
            states, _ = pad_packed_sequence(self.context(packed)[0], batch_first=True, total_length=audio.size(1))
            return self.output(states)
