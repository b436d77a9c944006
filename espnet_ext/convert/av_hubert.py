"""From a checkpoint of AV-HuBERT to a packed audio-visual model, or to a start for training one."""

from pathlib import Path

from espnet_ext.convert.av_hubert_layout import AVHubertLayout
from espnet_ext.convert.fairseq_file import FairseqFile
from espnet_ext.convert.mapping import Account, expected_weights, take_weights, write_packed
from espnet_ext.errors import UserError
from espnet_ext.files import replacing, write_json
from espnet_ext.inference import packed
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.lips.settings import CropSettings
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import BLANK, SENTENCE_MARK, UNKNOWN

# From the release's scripts: landmarks averaged over 12 frames; the best score a token in a beam of 50.
CROP = CropSettings(smoothing_frames=6)
SEARCH = SearchSettings(beam_size=50, ctc_weight=0.0, normalize_length=True, most_endings=50)
_STREAMS: dict[tuple[str, ...], tuple[packed.StreamChoice, str]] = {
    ("audio",): ("audio", "audio alone"),
    ("video",): ("video", "video alone"),
    ("audio", "video"): ("both", "audio and video"),
}
_BY_TOKEN = ("decoder.embed.0.weight", "decoder.output_layer.weight")


def convert(file: FairseqFile, folder: Path) -> Account:
    """Write the model, in place of any ``folder`` there is."""
    layout, checkpoint = AVHubertLayout.of(file), file.checkpoint
    architecture, dropped = layout.architecture(), layout.dropped_weights()
    unused = [name for names in dropped.values() for name in names]
    mapped = len(checkpoint.tensors) - len(unused)
    dropped["fairseq's training state"] = checkpoint.training_state

    if not layout.finetuned:
        whole = expected_weights(AVSRTask, architecture, (BLANK, UNKNOWN, SENTENCE_MARK), checkpoint.path)
        expected = {name: weight for name, weight in whole.items() if not name.startswith("decoder.")}
        tensors = take_weights(checkpoint, expected, layout.released_name, unused)
        with replacing(folder) as scratch:
            scratch.mkdir()
            write_json(scratch / packed.DESCRIPTION, packed.BackboneDescription(crop=CROP).model_dump(mode="json"))
            Weights(tensors, architecture, "", checkpoint.path).write(scratch / packed.WEIGHTS)
        return Account(mapped, dropped, None, "a pre-trained encoder. Give it to an avsr1 recipe as --init_from")

    (tokens, numbers), (streams, in_words) = file.tokens(), _trained_streams(file)
    expected = expected_weights(AVSRTask, architecture, tokens.symbols, checkpoint.path)
    tensors = take_weights(checkpoint, expected, layout.released_name, unused)
    tensors |= {name: tensors[name][numbers] for name in _BY_TOKEN}
    description = packed.AVDescription(crop=CROP, token_type=tokens.type, search=SEARCH, streams=streams)
    write_packed(folder, description, tokens, Weights(tensors, architecture, tokens.digest, checkpoint.path))
    return Account(mapped, dropped, tokens, f"which reads {in_words}, as it did in fine-tuning")


def _trained_streams(file: FairseqFile) -> tuple[packed.StreamChoice, str]:
    listed = file.setting("task.modalities", ["audio", "video"])
    if (names := tuple(sorted(map(str, listed))) if isinstance(listed, list) else ()) not in _STREAMS:
        raise UserError(f"{file.checkpoint.path} has task.modalities {listed}, not audio, video or both. Correct it.")
    return _STREAMS[names]
