import pytest
from PIL import Image

from espnet_ext.cli.main import main
from espnet_ext.slides import extract
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.timeline import read_timeline
from tests.media.recordings import write_video
from tests.slides.drawing import draw_slide

RUSSIAN = ("Распознавание речи", ["скрытые марковские модели"])


@pytest.mark.parametrize(
    ("title", "lines", "unread"),
    [
        (RUSSIAN[0], ["hidden Markov models", "forced alignment", "beam search"], True),
        ("זיהוי דיבור", ["רשתות עצביות"], True),
        ("Αναγνώριση ομιλίας", ["Νευρωνικά δίκτυα"], True),
        ("Nhận dạng tiếng nói", ["Mạng nơ-ron tích chập"], True),
        ("Flussmäander", ["Erdős und Gödel", "α = 0.5 λ", "WWW MMM"], False),
    ],
)
def test_print_that_the_model_cannot_read_is_noticed(ocr, title, lines, unread):
    assert ocr.read(draw_slide(title, lines)[:340, :760]).unread == unread


def test_an_unread_slide_of_a_video_is_kept_and_named_until_its_text_is_typed(ocr, no_ocr, tmp_path, caplog):
    pictures = [draw_slide(*RUSSIAN), draw_slide("Decoding", ["beam search"])]
    talk, folder = tmp_path / "talk.mp4", tmp_path / "out"
    write_video(talk, [picture for picture in pictures for _ in range(5)], 1, "-c:v libx264 -preset veryfast")
    for source, reader in ((talk, ocr), (talk, no_ocr), (folder, no_ocr)):
        caplog.clear()
        timeline = read_timeline(source, reader, folder)
        assert [slide.unread for slide in timeline.slides] == [True, False] and timeline.on_screen(1, 2) == [0]
        assert "could not be read on slide001. It may be in a script" in caplog.text
    caplog.clear()
    (folder / "text/slide001.txt").write_text("кепстр\n", encoding="utf-8")
    assert read_timeline(talk, no_ocr, folder).slides[0] == Slide(("кепстр",)) and not caplog.text


def test_an_unread_slide_of_a_corpus_is_named_whenever_it_is_used(ocr, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ocr, "close", lambda: None)
    monkeypatch.setattr(extract, "Ocr", lambda models: ocr)
    Image.fromarray(draw_slide(*RUSSIAN)[:240, :760]).save(tmp_path / "clip.png")
    assert main(["slides", "--clips", str(tmp_path / "clip.png"), "-o", str(tmp_path / "out")]) == 0
    assert read_slide_folder(tmp_path / "out")["clip"].slide.unread
    assert caplog.text.count("could not be read on clip-") == 2
