"""Fuse several systems' transcripts by ROVER (Fiscus, 1997)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from espnet_ext.errors import UserError
from espnet_ext.scoring.alignment import batches_by_length
from espnet_ext.scoring.sctk_rover import check_nist_limits, elect_with_nist
from espnet_ext.scoring.spelling import folded_confidences, spell_folded, unit_confidences, unit_spellings
from espnet_ext.scoring.transcripts import Transcript, has_confidences
from espnet_ext.scoring.voting import Ballot, Choice, elect
from espnet_ext.text.fold import fold as fold_text
from espnet_ext.text.language import language_of
from espnet_ext.text.normalise import Unit, join_units, split_units
from espnet_ext.text.numbers import Language
from espnet_ext.text.script import script_of, to_script

Method = Literal["votes", "confidence"]
Engine = Literal["native", "sctk"]


@dataclass(frozen=True)
class RoverSettings:
    """By confidence, an entry scores ``alpha * its share of the votes + (1 - alpha) * its share of the confidence``.

    A system with nothing in a slot has ``null_confidence`` there. By votes, neither number is used.
    """

    method: Method = "votes"
    alpha: float = 0.5
    null_confidence: float = 0.7

    def __post_init__(self) -> None:
        if self.method not in ("votes", "confidence"):
            raise UserError(f"ROVER has no method {self.method!r}. Use votes or confidence.")
        for name, value in (("alpha", self.alpha), ("null confidence", self.null_confidence)):
            if not 0 <= value <= 1:
                raise UserError(f"ROVER's {name} is {value}. Give a number from 0 to 1.")


def rover(
    systems: Sequence[Mapping[str, Transcript]],
    unit: Unit,
    settings: RoverSettings,
    engine: Engine = "native",
    fold: bool = False,
) -> dict[str, str]:
    """The fused text of every id that any system has. List the best system first.

    In a tie a unit beats nothing, and an earlier system's unit beats a later one's. An empty
    transcript votes for nothing; a system that lacks the id does not vote. With ``fold``, votes are cast on
    folded text, and the result keeps the systems' spelling in the first system's script.
    """
    unit = "mixed" if unit == "han" else unit  # the words that are not scored still belong in the text
    if not systems:
        raise UserError("ROVER was given no systems. Give at least one.")
    by_confidence = settings.method == "confidence"
    for number, system in enumerate(systems, 1):
        if by_confidence and not has_confidences(system):
            raise UserError(f"System {number} has text without confidences. Supply them, or fuse by votes.")
    ids = sorted({key for system in systems for key in system})
    readings = {key: [system[key] for system in systems if key in system] for key in ids}
    texts = {each.text for system in systems for each in system.values()}
    language = language_of(texts) if fold else None
    voted = {text: fold_text(text, language) if fold else text for text in texts}
    lengths = {key: _longest({voted[each.text] for each in readings[key]}, unit) for key in ids}
    if engine == "sctk":
        check_nist_limits(len(systems), lengths)
    run_election = {"native": elect, "sctk": elect_with_nist}[engine]
    alpha = settings.alpha if by_confidence else 1.0

    fused = {}
    for batch in batches_by_length(lengths):
        ballots = {
            key: [_ballot(each, split_units(voted[each.text], unit), by_confidence, language) for each in readings[key]]
            for key in batch
        }
        contested_by_voters = defaultdict(list)
        for key in batch:
            if all(ballot.units == ballots[key][0].units for ballot in ballots[key]):
                fused[key] = readings[key][0].text
            else:
                contested_by_voters[len(ballots[key])].append(key)
        for contested in contested_by_voters.values():
            elected = run_election([ballots[key] for key in contested], alpha, settings.null_confidence)
            for key, choices in zip(contested, elected, strict=True):
                fused[key] = _write_out(choices, ballots[key], readings[key], unit, language)
    if fold and language != "other":
        first = {key: each.text for key, each in systems[0].items()}
        script = script_of(first.values() if any(first.values()) else texts)
        fused = {key: text if text == first.get(key) else to_script(text, script) for key, text in fused.items()}
    return {key: fused[key] for key in ids}


def _longest(texts: set[str], unit: Unit) -> int:
    return max(len(split_units(text, unit)) for text in texts)


def _ballot(transcript: Transcript, units: list[str], by_confidence: bool, language: Language | None) -> Ballot:
    """``language`` is that of the folding, if the units are folded."""
    if by_confidence and transcript.confidences:
        if language:
            return Ballot(units, folded_confidences(transcript.text, transcript.confidences, units, language))
        return Ballot(units, unit_confidences(transcript.text, transcript.confidences, units))
    return Ballot(units, [1.0] * len(units))


def _write_out(
    choices: Sequence[Choice],
    ballots: Sequence[Ballot],
    transcripts: Sequence[Transcript],
    unit: Unit,
    language: Language | None,
) -> str:
    """The elected units as text, in the letter case and spacing of the systems that they came from."""
    units = [ballots[system].units[position] for system, position in choices]
    for ballot, transcript in zip(ballots, transcripts, strict=True):
        if ballot.units == units:
            return transcript.text
    if language:
        spliced = _splice(choices, ballots, transcripts, unit, language)
        # Digits from two systems can run together into another number. Then only words say what was elected.
        is_faithful = split_units(fold_text(spliced, language), unit) == units
        return spliced if is_faithful else join_units(units, unit)
    spellings = {
        system: unit_spellings(transcripts[system].text, ballots[system].units)
        for system in {choice.system for choice in choices}
    }
    return join_units((spellings[system][position] for system, position in choices), unit)


def _splice(
    choices: Sequence[Choice],
    ballots: Sequence[Ballot],
    transcripts: Sequence[Transcript],
    unit: Unit,
    language: Language,
) -> str:
    """Each run of folded units that one system gave, as that system wrote it."""
    pieces = []
    for (system, _), members in groupby(enumerate(choices), lambda each: (each[1].system, each[1].position - each[0])):
        positions = [choice.position for _, choice in members]
        run = range(positions[0], positions[-1] + 1)
        pieces.append(spell_folded(transcripts[system].text, ballots[system].units, run, language, unit))
    return join_units(pieces, unit)
