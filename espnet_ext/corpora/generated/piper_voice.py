"""English speech from text, by one of Piper's voices. piper-tts is under the GPL, so it is an optional dependency."""

from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.media.clock import SAMPLE_RATE

REPOSITORY = "rhasspy/piper-voices"
_PAUSE_S = 0.2  # after each sentence
_PEAK = 0.7  # leaves room for the overshoot of resampling


class PiperVoice:
    """``name`` is a voice of the hub's repository. The same text always gives the same sound."""

    def __init__(self, name: str = "en_US-ljspeech-medium") -> None:
        try:
            import onnxruntime
            import piper
        except ImportError:
            raise UserError(
                "Generating speech needs piper-tts, which is optional because it is under the GPL. "
                "Install it: tools/setup.sh --with tts, or in an environment of your own, pip install piper-tts"
            ) from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the sums, and so the sound, do not depend on the number of cores
        session = onnxruntime.InferenceSession(str(_fetch(name, "onnx")), options, providers=["CPUExecutionProvider"])
        config = piper.PiperConfig.from_dict(read_json(_fetch(name, "onnx.json")))
        self._voice = piper.PiperVoice(session=session, config=config)
        # The voice's own noise cannot be seeded for one sentence at a time.
        self._manner = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=_PEAK)

    def speak(self, text: str) -> NDArray[np.float32]:
        """Mono sound at 16 kHz."""
        rate = self._voice.config.sample_rate
        pause = np.zeros(round(_PAUSE_S * rate), np.float32)
        sentences = [chunk.audio_float_array for chunk in self._voice.synthesize(text, self._manner)]
        sound = np.concatenate([pause, *(part for sentence in sentences for part in (sentence, pause))])
        return soxr.resample(sound, rate, SAMPLE_RATE)


def _fetch(name: str, suffix: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    locale, speaker, quality = name.split("-")
    file = f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{name}.{suffix}"
    try:
        return Path(hf_hub_download(REPOSITORY, file))
    except (errors.EntryNotFoundError, errors.HfHubHTTPError):
        raise UserError(
            f"Cannot fetch the voice {file} from the hub's {REPOSITORY}. Check the name and the network."
        ) from None
