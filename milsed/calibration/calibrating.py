"""Making a calibrated copy of a model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from milsed.audio import Source, name_audio
from milsed.calibration.curves import Curves, fit_curves
from milsed.calibration.evidence import Evidence, gather_evidence
from milsed.calibration.result import Calibration
from milsed.calibration.thresholds import FEWEST_RECORDINGS, Finding, find_thresholds
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some
from milsed.core.storage import PathLike
from milsed.labels import Labels, match_names, read_labels, spelled_as
from milsed.models import Detector, load
from milsed.models.folder import (
    FORMAT,
    Manifest,
    check_apart,
    claimed_model_folder,
    copy_model,
    new_model_folder,
    write_manifest,
)

FEWEST_FOR_PROBABILITIES = 20  # judged detections of all classes; with fewer, the prior speaks


def calibrate(
    model: Detector | PathLike,
    labels: Any,
    audio: PathLike | Iterable[PathLike] | Mapping[str, Source],
    output: PathLike,
    *,
    precision: float = 0.9,
    columns: Mapping[str, str] | None = None,
    channel: int | None = None,
    overwrite: bool = False,
) -> Calibration:
    """Save a copy of a model with thresholds for a precision, and probabilities for confidences.

    A class whose evidence is too thin keeps its threshold. See docs/calibrating.md.

    Parameters
    ----------
    labels
        Verdicts, boxes or tags, in any form that `milsed.read_labels` reads.
    audio
        Recordings that the model did not train on. With verdicts, give all that the reviewed
        detections were picked from, since they show how common each score is.
    precision
        The share of each class's detections that should be right.

    Examples
    --------
    ::

        milsed.calibrate("model", "verdicts.csv", "recordings", "calibrated").table
    """
    if not 0 < precision < 1:
        raise MilsedError(
            f"the precision is above 0 and below 1, as in 0.9, which {precision:g} is not"
        )
    model = model if isinstance(model, Detector) else load(model)
    check_apart(output, model.folder, "the model to calibrate")
    with claimed_model_folder(output, overwrite):
        sources = audio if isinstance(audio, Mapping) else name_audio(audio)
        truth = _fitted_to(read_labels(labels, columns=columns), sources, model)
        found = model.candidates().detect(sources, channel=channel)
        thresholds = dict(zip(model.classes, model.thresholds.tolist(), strict=True))
        evidence = gather_evidence(found.labels, truth, thresholds, model.decision.follow)
        if not len(evidence.judged.scores):
            raise MilsedError("the labels call none of this model's detections right or wrong")
        rng = np.random.default_rng(0)
        curves = fit_curves(evidence.judged, rng)
        findings = find_thresholds(evidence, curves, model.thresholds, precision, rng)
        manifest = _with_thresholds(model, findings, precision)
        manifest = _with_probabilities(manifest, curves, evidence.judged)
        with new_model_folder(output) as folder:
            copy_model(model.folder, folder)
            write_manifest(folder, manifest)
    calibrated, unit = load(output), "tags" if truth.events is None else "events"
    table = _table(calibrated, findings, evidence.judged)
    return Calibration(calibrated, table, precision, unit, found.failures)


def _fitted_to(truth: Labels, sources: Mapping[str, Source], model: Detector) -> Labels:
    """Under the recordings' names, and in the model's spelling."""
    if not truth.tags:
        raise MilsedError("the labels list no recordings")
    names = match_names(truth.tags, sources)
    if not names:
        raise MilsedError(
            f"no file name is in common: the labels have {next(iter(truth.tags))}, "
            f"and the audio has {next(iter(sources), 'none')}"
        )
    if missing := [name for name in truth.tags if name not in names]:
        say(f"Left out, not being among the audio ({len(missing):,}): {some(missing)}")
    truth = spelled_as(truth.renamed(names), model.classes)
    if foreign := sorted(set(truth.classes) - set(model.classes)):
        say(f"Not used, since the model has no such class: {some(foreign, 20)}")
    if not truth.verdicts and (absent := sorted(set(model.classes) - set(truth.classes))):
        say(f"Taken as always wrong, since the labels have none of them: {some(absent, 20)}")
    if truth.events is None and model.decision.tags != "strong":
        say("The precision will be that of the tags which `detect --tag-rule strong` gives")
    return truth


def _with_thresholds(model: Detector, findings: list[Finding], wanted: float) -> Manifest:
    by_class = dict(zip(model.classes, findings, strict=True))
    vouched = [label for label, finding in by_class.items() if finding.status == "vouched"]
    old = model.manifest
    changes = {
        "thresholds": {label: finding.threshold for label, finding in by_class.items()},
        "decision": (model.candidates() if vouched else model).decision,
        "vouched": old.vouched | dict.fromkeys(vouched, wanted),
        # Or a shared threshold that was once edited would overrule the new ones.
        "provenance": old.provenance | {"threshold": model.decision.threshold},
    }
    return Manifest.model_validate(dict(old) | changes | {"format": FORMAT})


def _with_probabilities(manifest: Manifest, curves: Curves, judged: Evidence) -> Manifest:
    is_thin = len(judged.scores) < FEWEST_FOR_PROBABILITIES
    if is_thin or len(np.unique(judged.recordings)) < FEWEST_RECORDINGS:
        return manifest
    probabilities = {label: curves.probabilities(at) for at, label in enumerate(manifest.classes)}
    return Manifest.model_validate(dict(manifest) | {"probabilities": probabilities})


def _table(model: Detector, findings: list[Finding], judged: Evidence) -> pd.DataFrame:
    table = pd.DataFrame(findings, model.classes).astype({"more": "Int64"})
    by_class = pd.Series(judged.recordings).groupby(judged.columns)
    for place, (name, how) in enumerate({"judged": "size", "recordings": "nunique"}.items(), 1):
        table.insert(place, name, by_class.agg(how).reindex(range(len(table)), fill_value=0).values)
    at_thresholds = list(map(model.confidence, model.classes, model.thresholds, strict=True))
    table.insert(4, "probability", at_thresholds if model.manifest.probabilities else np.nan)
    return table
