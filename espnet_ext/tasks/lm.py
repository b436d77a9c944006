"""ESPnet's language-model task, reading token ids and saving safely."""

import argparse

from espnet2.lm.espnet_model import ESPnetLanguageModel
from espnet2.tasks.lm import LMTask

from espnet_ext.tasks.plugins import check_self_contained
from espnet_ext.tasks.trainer import SafeTrainer


class TokenLMTask(LMTask):
    trainer = SafeTrainer

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        super().add_task_arguments(parser)
        parser.set_defaults(
            lm="transformer",
            use_preprocessor=False,
            batch_type="sorted",
            best_model_criterion=[("valid", "loss", "min")],
            num_att_plot=0,
            use_matplotlib=False,
        )

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> ESPnetLanguageModel:
        check_self_contained(args, ["lm"])
        return super().build_model(args)
