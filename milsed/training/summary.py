"""What `train` says at the end."""

from milsed.core.progress import say, some
from milsed.data import Dataset
from milsed.models import Model
from milsed.models.folder import SMALL_FOLDER
from milsed.models.two_stage import TwoStage

FEW_CLIPS = 20
WEAK_F1 = 0.7


def summarise(model: Model, dataset: Dataset) -> None:
    if "first_run" in model.manifest.provenance:
        say("Nothing was held out: evaluate or calibrate it on recordings that it has not seen")
        return
    _by_class(model, dataset)
    if forms := model.manifest.provenance.get("forms"):
        say(forms)
        if isinstance(model, TwoStage):
            say(f"Both stages are kept. The small model alone is in {model.folder / SMALL_FOLDER}.")
        else:
            say("Only the small model is kept; --set backbone.keep=both keeps both stages.")


def _by_class(model: Model, dataset: Dataset) -> None:
    table = model.validation.table().assign(threshold=model.thresholds)
    f1 = table["event_f1"].fillna(table["f1"]) if "event_f1" in table else table["f1"]
    if f1.notna().any():
        shown = table[f1.notna()].dropna(axis=1, how="all")
        say(f"On the held-out clips:\n{shown.to_string(float_format='%.2f', na_rep='')}")
    if f1.isna().any():
        say(f"Too little is held out to judge: {some(list(table.index[f1.isna()]), 20)}")
    clips = dict(zip(dataset.classes, dataset.tags.sum(axis=0), strict=True))
    is_few = (dataset.tags.sum(axis=0) < FEW_CLIPS) & ("event_f1" not in table)
    if wanting := [f"{c} ({clips[c]} clips)" for c in table.index[(f1 < WEAK_F1) | is_few]]:
        say(f"More examples would help most for: {some(wanting, 20)}")
