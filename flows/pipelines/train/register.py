"""Adding a trained model to the registry, and moving the `champion` alias to it if the promotion rule says so."""

from dataclasses import dataclass

from nikcore.methods import METHODS

from ...data.parts import TrainingRows
from ...data.text import counted, quoted
from ...evaluation.metrics import default_metric
from ...evaluation.promotion import Contest, Promotion, baseline_doubt, judge
from ...models.model import Model
from ...tracking.model_logging import LoggedModel
from ...tracking.model_registry import Registry
from .trial import Trial, against_champion

BY_HAND = "To promote it by hand, give it the alias champion"


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    champion: int
    """The version that has the alias now."""
    reason: str

    @property
    def promoted(self) -> bool:
        return self.version == self.champion


def champions_trial(registry: Registry | None) -> Model | None:
    if registry is None or (champion := registry.champion()) is None:
        return None
    return registry.trial_model(champion)


def register(
    registry: Registry, model: Model, logged: LoggedModel, trial: Trial | None, rows: TrainingRows
) -> Registration:
    """The version is added only once the decision is made, so a failure of MLflow before that changes nothing."""
    with registry.lock():
        champion = registry.champion()
        doubt = trial.doubt if trial else baseline_doubt(model.goal, None)
        rival: Contest | str | None = None if champion is None else doubt
        if champion is not None and trial and not doubt:
            rival = against_champion(rows, trial, registry.trial_model(champion))
        promotion = judge(model.goal, doubt, rival)
        version = _add_version(registry, model, logged, trial, promotion)
        if champion is None or promotion.promoted:
            registry.promote(champion := version)
    return Registration(registry.name, version, champion, promotion.reason)


def _add_version(
    registry: Registry, model: Model, logged: LoggedModel, trial: Trial | None, promotion: Promotion
) -> int:
    registry.describe(f"Predicts {quoted(model.label)}. Trained by nik; the version to use has the alias champion.")
    origin = f"{METHODS[model.method].title} on {counted(model.info['rows'], 'row')} of {quoted(model.info['data'])}"
    fate = f"Promoted: {promotion.reason}" if promotion.promoted else f"Not promoted: {promotion.reason}. {BY_HAND}"
    metric, usual = model.goal.metric.name, default_metric(model.target.task).name
    shown = ("held_out_rows", f"held_out_{metric}", f"baseline_{metric}", f"held_out_{usual}")
    scores = {name: value for name, value in (trial.metrics if trial else {}).items() if name in shown}
    return registry.add_version(logged, f"{origin}. {fate}.", {"verdict": promotion.reason, "metric": metric} | scores)
