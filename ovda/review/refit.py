"""Refits the labels with the run's own labeler, on the inputs that `ovda adapt` would give it."""

import polars as pl
import torch
from torch.nn import functional as F

from ovda.datasets.class_names import ClassList
from ovda.labeling.labeler import LabelingData, PseudoLabeler
from ovda.learners.learner import LearnerInput
from ovda.pipeline.plan import build_plan
from ovda.pipeline.preflight import prepare_models
from ovda.pipeline.request import Request
from ovda.pipeline.resolution import resolve_run
from ovda.pipeline.step_runner import create_context, run_step
from ovda.stages import pseudo_label
from ovda.store.features import JointFeatures
from ovda.store.records import Artifact

LABEL_COLUMNS = ("digest", "label", "runner_up", "confidence", "runner_up_confidence")


class Refitter:
    def __init__(self, labeler: PseudoLabeler, data: LabelingData, classes: ClassList) -> None:
        self._classes, self._assign_labels = classes, labeler.prepare_refit(data)
        features = JointFeatures(next(iter(data.teachers.values())).features, data.vision_features)
        self.digests = pl.Series("digest", features.filter_available(data.images["digest"]), pl.String)
        self._features = torch.from_numpy(features.read(self.digests.to_list()))
        self._has_flagged_outliers = False

    def compute_embeddings(self, rows: list[int]) -> torch.Tensor:
        """Return unit-length joint features (len(rows), d) of those `rows` of `digests`."""
        return F.normalize(self._features[rows], dim=1)

    def refit_labels(self, corrections: pl.DataFrame) -> pl.DataFrame:
        """Return `LABEL_COLUMNS` for each of `digests`, and on the first call also the outlier columns."""
        # A class that was added since this was prepared maps to null. The worker then prepares again.
        names = {label: self._classes.find(label) for label in corrections["label"].unique()}
        corrections = corrections.select("digest", pl.col("label").replace(names)).drop_nulls()
        labels = self._assign_labels(corrections)
        table = labels.table.select(LABEL_COLUMNS).unique("digest").sort("digest")
        if labels.fit_outliers and not self._has_flagged_outliers:  # scoring the vocabulary outlasts a refit
            table = table.hstack(labels.fit_outliers().build_columns(self._features))
            self._has_flagged_outliers = True
        return table


def prepare_refitter(request: Request) -> Refitter | None:
    """Run the steps before `pseudo-label` through the cache. Returns None if the method has no fast refit."""
    run = resolve_run(request.model_copy(update={"out": None, "truth": None}))
    options = run.config.options
    # Otherwise the labeler's labels are not the final ones, which take training.
    if not (options.needs(LearnerInput.LOGITS) and options.labeler and options.labeler.has_logits):
        return None
    run, artifacts = prepare_models(run), dict[str, Artifact]()
    for step in build_plan(run):
        if step.stage is pseudo_label.STAGE:
            break
        artifacts[step.name] = run_step(run, step, artifacts).artifact
    data = pseudo_label.read_labeling_data(step.config, step.inputs, create_context(run, step, artifacts))
    return Refitter(options.labeler, data, run.dataset.classes)
