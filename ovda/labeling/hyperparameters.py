"""The consensus method's hyperparameters, fixed for all data sets. See docs/consensus.md for the tuning."""

from dataclasses import dataclass

HEAD_L2_PENALTY = 0.03


@dataclass(frozen=True)
class OutlierWeights:
    """The coefficients of an image's log-odds of fitting no class."""

    class_deficit: float
    """By how much its logit is below that of its class's best images."""
    word_deficit: float
    """By how much its logit is below that of the best word of the vocabulary."""
    prototype_distance: float
    ambiguity: float
    """The negative log-probability of its class."""
    threshold: float


@dataclass(frozen=True)
class ConsensusHyperparameters:
    component_count: int = 48
    """The number of principal components that the joint space keeps of each encoder's features."""
    whitening: float = 0.42
    neighbor_count: int = 7

    information_exponent: float = 6.0
    """A teacher's weight is proportional to its mutual information to this power."""
    information_margin: float = 0.05
    """Added to the first teacher's information, in nats, so that another needs evidence to replace it."""
    alternative_prior: float = 0.6
    """The weight of another teacher, relative to the first, if their information is equal."""

    prototype_weight: float = 2.0
    gaussian_weight: float = 13.0
    prior_weight: float = 0.55
    neighbor_weight: float = 1.4
    """The weights of the terms of the class logits. The text logits have weight 1."""
    size_exponent: float = 0.35
    """`gaussian_weight` applies at 100 images, and grows with this power of the image count."""
    class_count_exponent: float = 0.3
    """It falls with this power of the class count beyond 12, where classes are more often visually alike."""
    iteration_count: int = 20

    embedding_smoothing: float = 0.8
    probe_variance: float = 170.0
    """The prior variance of the logit offset that corrections may add."""
    probe_base_scale: float = 1.8
    """Multiplies the calibrated logits, once corrections can repair the names of whole clusters."""
    raw_feature_weight: float = 0.45
    """The unsmoothed features' fraction of the probe's kernel."""
    anchor_weight: float = 2.0
    """How many corrections the unsupervised labels count as together, if they seem accurate."""
    refinement_weight: float = 0.65
    """The weight of the class models that are refitted after the probe."""

    outlier_smoothing: float = 0.8
    multiclass_outlier_weights: OutlierWeights = OutlierWeights(0.45, 0.25, 3.0, 1.0, 3.3)
    binary_outlier_weights: OutlierWeights = OutlierWeights(0.6, 0.7, 2.7, 0.0, 3.35)
    """For a yes/no question, where most images may be outliers."""


DEFAULT_HYPERPARAMETERS = ConsensusHyperparameters()
