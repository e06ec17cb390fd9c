"""The registries of methods and labelers. No other module names one.

Entries are import paths, so that `ovda --help` can list them without importing anything.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ovda.labeling.labeler import PseudoLabeler
    from ovda.learners.learner import Learner


DEFAULT_MODEL = "ViT-B-16-SigLIP2"
PAPER_MODEL = "ViT-B-32"
"""The default of the published methods, whose settings were chosen for OpenAI's models."""


class MethodSpec(NamedTuple):
    learner_path: str | None
    """`module:Class`. Without a learner, the prompts' embeddings are the classifier."""
    label_source: str = "top-k"
    """The default of `labels.source`."""
    label_defaults: Mapping[str, object] = {}
    """Further `labels` defaults, which apply only with that source."""
    default_model: str = PAPER_MODEL

    @property
    def learner_class(self) -> type[Learner] | None:
        return resolve_name(self.learner_path) if self.learner_path else None


LABELERS = {
    "top-k": "ovda.labeling.teachers:TopKLabeler",
    "threshold": "ovda.labeling.teachers:ThresholdLabeler",
    "all": "ovda.labeling.teachers:SelectAllLabeler",
    "consensus": "ovda.labeling.consensus.labeler:ConsensusLabeler",
    "truth": "ovda.labeling.few_shot:FewShotLabeler",
}
"""By the value of `labels.source`."""
FILE_LABELER = "ovda.labeling.label_file:FileLabeler"

METHODS = {
    "consensus": MethodSpec(
        "ovda.learners.frozen.ridge_head:RidgeHeadLearner", "consensus", {"k": "all"}, DEFAULT_MODEL
    ),
    "zero-shot": MethodSpec(None, default_model=DEFAULT_MODEL),
    "upl": MethodSpec("ovda.learners.frozen.upl:Upl"),
    "upl-cocoop": MethodSpec("ovda.learners.frozen.cocoop:CoCoOp"),
    "upl-clip-adapter": MethodSpec("ovda.learners.frozen.clip_adapter:ClipAdapter"),
    "upl-tip-adapter-f": MethodSpec("ovda.learners.frozen.tip_adapter:TipAdapterF"),
    "coop": MethodSpec("ovda.learners.frozen.coop:CoOp", "truth"),
    "cocoop": MethodSpec("ovda.learners.frozen.cocoop:CoCoOp", "truth"),
    "clip-adapter": MethodSpec("ovda.learners.frozen.clip_adapter:ClipAdapter", "truth"),
    "tip-adapter": MethodSpec("ovda.learners.frozen.tip_adapter:TipAdapter", "truth"),
    "tip-adapter-f": MethodSpec("ovda.learners.frozen.tip_adapter:TipAdapterF", "truth"),
    "pest": MethodSpec("ovda.learners.self_training.pest:Pest", "all"),
    "st": MethodSpec("ovda.learners.self_training.st:SelfTraining", "all"),
    "cbst": MethodSpec("ovda.learners.self_training.cbst:Cbst", "all"),
    "crst": MethodSpec("ovda.learners.self_training.crst:Crst", "all"),
    "shot": MethodSpec("ovda.learners.self_training.shot:Shot", "all"),
    "must": MethodSpec("ovda.learners.self_training.must:Must", "all"),
}
DEFAULT_METHOD = "consensus"


def load_labeler_class(label_source: str) -> type[PseudoLabeler]:
    """Return the labeler for a value of `labels.source`: a registered name, or else a file."""
    return resolve_name(LABELERS.get(label_source, FILE_LABELER))
