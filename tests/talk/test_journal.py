import os
import shutil
from pathlib import Path

import pytest

from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import ClipError
from espnet_ext.slides.proposals import Change, Cues
from espnet_ext.talk.journal import Journal, open_journal
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.speech import Speech
from espnet_ext.talk.windows import Span

GOLDEN = Path(__file__).with_name("golden")


@pytest.fixture
def talk(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "cache"))
    (tmp_path / "talk.mp4").write_text("one")
    return tmp_path / "talk.mp4"


def recalled(talk, settings, value):
    with open_journal(talk, settings) as journal:
        return journal.recall("language", str, lambda: value)


def test_a_stored_journal_reads_as_it_did(tmp_path):
    journal = Journal(shutil.copytree(GOLDEN / "journal_version_2", tmp_path / "journal"))
    assert journal.recall("speech", Speech, pytest.fail).spans[0].frames == Span(15, 110).frames
    change = Change("万科", "slide 1", 0, 2, "万客", "万科", Cues(0.1, 9, 6, -2.5, 1, 1, -1.5, 4, 0))
    passage = Passage([Word("万客", 0.6, 1.0)], [change], [2.5], 7, ["zh"])
    assert journal.recall("frames_9_116", Passage, pytest.fail) == passage


def test_work_is_kept_only_for_the_same_recording_and_settings(talk):
    assert [recalled(talk, ["beam", 5], "zh"), recalled(talk, ["beam", 5], "en")] == ["zh", "zh"]
    assert recalled(talk, ["beam", 1], "en") == "en"
    talk.write_text("other")
    assert recalled(talk, ["beam", 5], "fr") == "fr"


def test_a_journal_is_private_and_has_one_holder(talk):
    with open_journal(talk, []) as journal:
        assert journal.folder.stat().st_mode & 0o077 == 0
        with pytest.raises(ClipError, match="Another run"):
            recalled(talk, [], "en")


def test_a_broken_entry_is_done_again_and_an_abandoned_journal_goes(talk):
    with open_journal(talk, []) as journal:
        (journal.folder / "language.json").touch()
    assert recalled(talk, [], "en") == "en"
    os.utime(journal.folder, (0, 0))
    recalled(talk, ["other"], "en")
    assert not journal.folder.exists()


def test_work_goes_on_where_no_journal_can_be_kept(talk, monkeypatch, caplog):
    monkeypatch.setenv("XDG_STATE_HOME", str(talk))
    assert recalled(talk, [], "en") == "en"
    assert "a killed run will start again" in caplog.text
