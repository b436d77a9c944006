import pytest

from espnet_ext.config import read_yaml
from espnet_ext.errors import UserError
from espnet_ext.hmm.grammars import is_builtin, load_grammar
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.systems.hmm.recipe import Recipe
from espnet_ext.systems.hmm.systems import ALL_SYSTEMS, System
from tests.recipes.hmm_runs import run_here
from tests.recipes.running import EGS

RECIPES = [path for path in sorted(EGS.glob("*/hmm1/conf/*.yaml")) if "asr_config" in read_yaml(path)]


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: str(path.relative_to(EGS)))
def test_every_shipped_config_parses(path, capsys):
    run_here(path.parents[1], "stream_folders", "--config", path, "--dry_run")
    assert "Stage 14 (pack)" in capsys.readouterr().out
    recipe = Recipe.read(path)
    for grammar in recipe.grammars.values():
        assert is_builtin(grammar.source) or load_grammar(grammar.source, Lexicon.read(recipe.lexicon), []).words


def test_each_systems_name_reads_back():
    assert [System.parse(name.upper()).name for name in ALL_SYSTEMS] == list(ALL_SYSTEMS)
    assert System.parse("ml_fmllr_av") == System.parse("fmllr_ml_av")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--systems", "mpe_av_j"], "mpe_av_j is no system"),
        (["--systems", "fmllr_mpe_fmllr_av"], "is no system"),
        (["--asr_args", "--ml.stats 30"], "--asr_args: ml.stats: unknown key"),
        (["--asr_args", "--ml.states"], "with their values"),
        (["--asr_config", "misspelt.yaml"], "misspelt.yaml: beem: unknown key"),
        (["--inference_config", "misspelt.yaml"], "misspelt.yaml: beem: unknown key"),
        (["--conditions", "bable_7db"], "bable_7db"),
        (["--lexicon", "lexcon.txt"], "no file .*lexcon.txt"),
        (["--grammar", "bigrams"], "no file .*bigrams.* one of loop"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "misspelt.yaml").write_text("beem: 10")
    with pytest.raises(UserError, match=message):
        run_here("mini/hmm1", "mini", "--corpus", "corpus", "--expdir", "exp", *words)
    assert [path.name for path in tmp_path.iterdir()] == ["misspelt.yaml"]
