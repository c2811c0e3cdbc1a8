"""Which options to try next, and when to give a trial up. Both depend on earlier trials alone."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from mrt_tf.config import Config
from mrt_tf.defaults import ignored_options

_RANDOM_TRIALS, _TRIALS_BEFORE_PRUNING = 6, 3
# The learning rate decays over a trial, so trials are compared at equal shares of their epochs.
_SHARES = (0.5, 0.75)


@dataclasses.dataclass
class Trial:
    """One set of values for the searched options.

    Attributes:
        state: "running", "finished", "pruned" or "failed".
        scores: The validation score after each epoch of fine-tuning.
        epochs: How many epochs of fine-tuning it was to have.
    """

    values: dict[str, Any]
    state: str = "running"
    scores: list[float] = dataclasses.field(default_factory=list)
    epochs: int = 0
    seconds: float = 0.0

    @property
    def options(self) -> dict[str, Any]:
        """The values, rounded for a person to read."""
        return {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in self.values.items()}

    @property
    def score(self) -> float:
        return max(self.scores, default=0.0)

    def milestones(self) -> dict[int, float]:
        """The best score up to each of the shares that it has passed."""
        ends = [round(share * self.epochs) for share in _SHARES]
        passed = {step: end for step, end in enumerate(ends) if 0 < end <= len(self.scores)}
        return {step: max(self.scores[:end]) for step, end in passed.items()}


class Search:
    """Searches around `config`, in the options that its model reads and that are not `fixed`."""

    def __init__(self, config: Config, fixed: Collection[str]) -> None:
        self._config, left_out = config, {*fixed, *ignored_options(config)}
        self.space = {name: kind for name, kind in _space(config).items() if name not in left_out}
        optuna.logging.set_verbosity(optuna.logging.WARNING)

    def propose(self, earlier: Sequence[Trial]) -> Trial:
        if not earlier:
            return Trial({name: getattr(self._config, name) for name in self.space})
        return Trial(self._study(earlier).ask(self.space).params)

    def is_hopeless(self, trial: Trial, earlier: Sequence[Trial]) -> bool:
        asked = self._study(earlier).ask()
        for step, score in trial.milestones().items():
            asked.report(score, step)
        return asked.should_prune()

    def _study(self, trials: Sequence[Trial]) -> optuna.Study:
        """Built afresh each time, so that a resumed search goes on as an unbroken one would."""
        seed = self._config.seed + len(trials)
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING),
        )
        study.add_trials(
            optuna.trial.create_trial(
                state=TrialState.COMPLETE if trial.state == "finished" else TrialState.PRUNED,
                value=trial.score,
                params=trial.values,
                distributions=self.space,
                intermediate_values=trial.milestones(),
            )
            for trial in trials
        )
        return study


def _space(config: Config) -> dict[str, BaseDistribution]:
    """Each range holds the value in `config`, unless the user has fixed that."""

    def around(value: float) -> FloatDistribution:
        value = max(value, 1e-4)
        return FloatDistribution(value / 5, value * 4, log=True)

    widths = sorted(w for w in {32, 64, 128, config.hidden_size} if w % config.num_heads == 0)
    epochs = max(1, config.finetune_epochs)
    return {
        "learning_rate": around(config.learning_rate),
        "weight_decay": around(config.weight_decay),
        "finetune_epochs": IntDistribution(max(1, epochs // 2), 2 * epochs),
        "hidden_size": CategoricalDistribution(widths),
        "num_layers": IntDistribution(1, 3),
        "dropout": FloatDistribution(0, 0.7),
        "attention_dropout": FloatDistribution(0, 0.5),
        "loss_damping": FloatDistribution(0, 0.4),
        "mask_rate": FloatDistribution(0.1, 0.7),
        "num_preferences": IntDistribution(1, 6),
        "num_targets": IntDistribution(1, 5),
    }
