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
    """The version is added only once the decision is made, so a failure of MLflow before that changes nothing.

    MLflow cannot move an alias on a condition, and another workspace may be registering too. So each run says that it
    means to take the alias before it does, and afterwards judges itself against those who said so meanwhile. The last
    to write thus knows of the other, and hands the alias back unless it wins.
    """
    doubt = trial.doubt if trial else baseline_doubt(model.goal, None)

    def against(rival: int | None) -> Promotion:
        contest: Contest | str | None = None if rival is None else doubt
        if rival is not None and trial and not doubt:
            contest = against_champion(rows, trial, registry.trial_model(rival))
        return judge(model.goal, doubt, contest)

    with registry.lock():
        earlier = registry.versions_that_won(pending=False)
        promotion = against(champion := registry.champion())
        version = _add_version(registry, model, logged, trial, promotion)
        if champion is not None and not promotion.promoted:
            return Registration(registry.name, version, champion, promotion.reason)
        registry.set_champion(winner := version)
        for rival in sorted(registry.versions_that_won(pending=True) - earlier - {version}, reverse=True):
            if rival > (champion or 0) and not (promotion := against(rival)).promoted:
                registry.set_champion(winner := rival)
                break
        registry.settle(version, promotion, _description(model, promotion))
    return Registration(registry.name, version, winner, promotion.reason)


def _description(model: Model, promotion: Promotion) -> str:
    origin = f"{METHODS[model.method].title} on {counted(model.info['rows'], 'row')} of {quoted(model.info['data'])}"
    fate = f"Promoted: {promotion.reason}" if promotion.promoted else f"Not promoted: {promotion.reason}. {BY_HAND}"
    return f"{origin}. {fate}."


def _add_version(
    registry: Registry, model: Model, logged: LoggedModel, trial: Trial | None, promotion: Promotion
) -> int:
    registry.describe(f"Predicts {quoted(model.label)}. Trained by nik; the version to use has the alias champion.")
    metric, usual = model.goal.metric.name, default_metric(model.target.task).name
    shown = ("held_out_rows", f"held_out_{metric}", f"baseline_{metric}", f"held_out_{usual}")
    scores = {name: value for name, value in (trial.metrics if trial else {}).items() if name in shown}
    return registry.add_version(logged, promotion, _description(model, promotion), {"metric": metric} | scores)
