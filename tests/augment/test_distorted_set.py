from pathlib import Path

import pytest

from espnet_ext.augment.conditions import parse_condition
from espnet_ext.augment.distorted_set import Design, DistortedSet
from espnet_ext.augment.sources import Donors, Sources
from espnet_ext.errors import UserError
from tests.augment.test_distortion import DONORS, LENGTHS, SOURCES

GOLDEN = Path(__file__).with_name("golden") / "distortions_version_1.jsonl"
DISTORTIONS = [
    each
    for name in ("eta70_mu80", "babble_eta50_0db", "occlusion_mu40", "shift_eta50")
    for each in parse_condition(name)
]


def draw(seed=0, draws=(1, 2), sources=SOURCES):
    return DistortedSet.draw(Design.of(DISTORTIONS, seed, draws, sources), sources)


def test_a_seed_draws_what_it_did_in_the_first_release(tmp_path):
    assert DistortedSet.read(GOLDEN) == draw()
    draw().write(tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_text() == GOLDEN.read_text()


def test_a_clips_damage_depends_on_the_seed_and_the_draw_but_not_on_order():
    backwards = Sources(Donors(dict(reversed(LENGTHS.items())), DONORS.frames_of, DONORS.samples_of))
    whole = draw()
    assert draw(sources=backwards) == whole
    assert whole.design.corruptions("c", 2, SOURCES) == whole.draws[2]["c"] == draw(draws=[2]).draws[2]["c"]
    assert whole.draws[1] != whole.draws[2] != draw(seed=1).draws[2] != whole.draws[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format_version":1', '"format_version":2', "format_version 2"), ("{", "[", "is not a manifest")],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(tmp_path, old, new, message):
    (tmp_path / "other.jsonl").write_text(GOLDEN.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        DistortedSet.read(tmp_path / "other.jsonl")
