"""The stage graph: which steps a run has, wired by what its labeler and learner declare."""

from ovda.datasets.index import Role
from ovda.encoders.spec import ModelSpec
from ovda.errors import InputError
from ovda.images.preprocessing import Preprocessing
from ovda.labeling.labeler import LabelerInput, PseudoLabeler
from ovda.learners.learner import Learner, LearnerInput
from ovda.pipeline.resolution import ResolvedRun
from ovda.pipeline.step import Step
from ovda.stages import encode_images, encode_text, evaluate, index, predict, prompts, pseudo_label, train
from ovda.stages.names import STAGE_NAMES
from ovda.stages.stage import NoInputs

UNPINNED_SPEC = ModelSpec(
    name="",
    weights_digest="",
    config={},
    preprocessing=Preprocessing(size=(0, 0), mean=(0, 0, 0), std=(0, 0, 0)),
    precision="fp32",
)
"""Replaces an unpinned model in a plan that is only inspected. It matches no record."""


def build_plan(run: ResolvedRun) -> list[Step]:
    """Return the run's steps in execution order, up to `until`."""
    included = STAGE_NAMES[: STAGE_NAMES.index(run.config.until or STAGE_NAMES[-1]) + 1]
    steps = [step for step in _PlanBuilder(run).build_steps() if step.stage.name in included]
    stage_names = list(dict.fromkeys(step.stage.name for step in steps))
    for name in run.config.refresh:
        if name not in stage_names:
            raise InputError(f"This run has no stage {name} to refresh. It has: {', '.join(stage_names)}.")
    return steps


class _PlanBuilder:
    """Starts with the steps that every method has, to which the others refer."""

    def __init__(self, run: ResolvedRun) -> None:
        self.config, self.dataset, self.options = run.config, run.dataset, run.config.options
        self.specs = {name: run.specs.get(name, UNPINNED_SPEC) for name in self.config.models}
        index_config = index.Config(
            self.dataset.source.location, self.dataset.files, self.dataset.true_labels
        )
        self.index = Step(index.STAGE, index_config, NoInputs())
        self.prompts = Step(prompts.STAGE, self._configure_prompts(), NoInputs())
        self.images = {name: self._build_encode_images(name) for name in self.config.models}
        self.texts = {name: self._build_encode_text(name) for name in self.config.text_models}

        self.text, self.features = (
            self.texts[self.config.model],
            self.images[self.config.model][encode_images.FEATURES],
        )
        vision_model = self.config.vision_model
        self.vision_features = self.images[vision_model][encode_images.FEATURES] if vision_model else None

    def build_steps(self) -> list[Step]:
        steps: list[Step] = [self.index, self.prompts, *self.images.values(), *self.texts.values()]
        labels, training = None, None
        if self.options.labeler and self.options.learner:
            labels = self._build_pseudo_label(self.options.labeler)
            views = self._build_encode_views(self.options.learner, labels)
            training = self._build_train(self.options.learner, labels, views)
            steps += filter(None, [labels, views, training])
        predictions = self._build_predict(labels, training)
        return [*steps, predictions, self._build_evaluate(predictions, labels, training)]

    def _select_if_needed[T](self, kind: LabelerInput | LearnerInput, value: T) -> T | None:
        return value if self.options.needs(kind) else None

    def _configure_prompts(self) -> prompts.Config:
        classes, settings = self.dataset.classes, self.options.prompts
        uses_llm = settings.source == "llm"
        return prompts.Config(
            classes=classes.names,
            prompt_names=classes.prompt_names,
            templates=self.config.templates,
            descriptions=classes.descriptions,
            prompt_file=self.dataset.file_prompts or None,
            prompts=settings.model_copy(update={"fusion": "uniform"}) if uses_llm else None,  # fused later
            llm_files=settings.get_llm_identity()["llm files"] if uses_llm else None,
            seed=self.config.seed if uses_llm else None,
        )

    def _select_role(self, model: str) -> Role:
        """Return which images `model` encodes."""
        if model == self.config.model:
            return (
                "all"
                if model in self.config.teachers or self.options.needs(LearnerInput.FEATURES)
                else "labelled"
            )
        if model == self.config.vision_model:
            return "all" if self.options.needs(LearnerInput.VISION_FEATURES) else "adapted"
        assert self.options.labeler is not None
        return self.options.labeler.auxiliary_teacher_role

    def _build_encode_images(self, model: str) -> Step:
        inputs = encode_images.Inputs(self.index[index.DIGESTS[self._select_role(model)]])
        return Step(encode_images.STAGE, encode_images.Config(self.specs[model]), inputs, model)

    def _build_encode_text(self, model: str) -> Step:
        is_primary = model == self.config.model
        config = encode_text.Config(
            encoder=self.specs[model],
            fusion=self.options.prompts.fusion,
            prompt_names=self.dataset.classes.prompt_names,
            has_vocabulary=is_primary and self.options.needs(LabelerInput.VOCABULARY),
            has_bare_names=is_primary and self.options.needs(LabelerInput.BARE_NAMES),
        )
        inputs = encode_text.Inputs(self.prompts[prompts.TABLE], self.prompts[prompts.TEMPLATES])
        return Step(encode_text.STAGE, config, inputs, model)

    def _build_pseudo_label(self, labeler: PseudoLabeler) -> Step:
        teachers = self.config.teachers
        config = pseudo_label.Config(
            labels=labeler,
            classes=self.dataset.classes.names,
            background=self.dataset.classes.background,
            teachers=teachers,
            corrections=self.dataset.training_corrections,
            given_labels=self.dataset.given_labels,
            seed=self._select_if_needed(LabelerInput.SEED, self.config.seed),
        )
        inputs = pseudo_label.Inputs(
            index=self.index[index.TABLE],
            features={name: self.images[name][encode_images.FEATURES] for name in teachers},
            classifier={name: self.texts[name][encode_text.CLASSIFIER] for name in teachers},
            vision_features=self._select_if_needed(LabelerInput.VISION_FEATURES, self.vision_features),
            bare_names=self._select_if_needed(LabelerInput.BARE_NAMES, self.text[encode_text.BARE_NAMES]),
            vocabulary=self._select_if_needed(LabelerInput.VOCABULARY, self.text[encode_text.VOCABULARY]),
        )
        return Step(pseudo_label.STAGE, config, inputs)

    def _build_encode_views(self, learner: Learner, labels: Step) -> Step | None:
        if LearnerInput.VIEWS not in learner.inputs:
            return None
        config = encode_images.Config(self.specs[self.config.model], learner.view_count)
        inputs = encode_images.Inputs(labels[pseudo_label.SELECTED_DIGESTS])
        return Step(encode_images.VIEWS_STAGE, config, inputs, self.config.model)

    def _build_train(self, learner: Learner, labels: Step, views: Step | None) -> Step:
        vision_spec = self.specs.get(self.config.vision_model or "")
        is_filtered = learner.filters_descriptions and self.options.prompts.source == "llm"
        config = train.Config(
            train=learner,
            seed=self.config.seed,
            allow_mixed_precision=self.options.encode.precision != "fp32",
            prompt_names=self._select_if_needed(LearnerInput.ENCODER, self.dataset.classes.prompt_names),
            vision_encoder=self._select_if_needed(LearnerInput.VISION_FEATURES, vision_spec),
            fusion=self.options.prompts.fusion if is_filtered else None,
        )
        # The labels name the images, so a change to the test images does not retrain an encoder.
        feature_lookup = self._select_if_needed(
            LearnerInput.IMAGES, self.images[self.config.model][encode_images.FEATURE_LOOKUP]
        )
        has_logits = self.options.labeler is not None and self.options.labeler.has_logits
        inputs = train.Inputs(
            labels=labels[pseudo_label.SELECTION],
            prompt_classifier=self.text[encode_text.CLASSIFIER],
            features=self._select_if_needed(LearnerInput.FEATURES, self.features) or feature_lookup,
            vision_features=self._select_if_needed(LearnerInput.VISION_FEATURES, self.vision_features),
            views=views[encode_images.FEATURES] if views else None,
            logits=self._select_if_needed(LearnerInput.LOGITS, labels[pseudo_label.LOGITS])
            if has_logits
            else None,
            corrected_images=self._select_if_needed(
                LearnerInput.IMAGES, labels[pseudo_label.CORRECTED_DIGESTS]
            ),
            zero_shot_classifier=self._select_if_needed(
                LearnerInput.IMAGES, self.text[encode_text.ZERO_SHOT]
            ),
            outliers=self._select_if_needed(LabelerInput.VOCABULARY, labels[pseudo_label.OUTLIERS]),
            generated_prompts=self.prompts[prompts.GENERATED] if is_filtered else None,
        )
        return Step(train.STAGE, config, inputs)

    def _build_predict(self, labels: Step | None, training: Step | None) -> Step:
        inputs = predict.Inputs(
            index=self.index[index.TABLE],
            features=self.features,
            classifier=training[train.CLASSIFIER_FILE]
            if training
            else self.text[encode_text.CLASSIFIER_FILE],
            zero_shot_classifier=self.text[encode_text.ZERO_SHOT],
            vision_features=self._select_if_needed(LearnerInput.VISION_FEATURES, self.vision_features),
            pseudo_labels=labels[pseudo_label.TABLE]
            if labels and self.options.needs(LabelerInput.VOCABULARY)
            else None,
        )
        return Step(predict.STAGE, predict.Config(self.dataset.corrections), inputs)

    def _build_evaluate(self, predictions: Step, labels: Step | None, training: Step | None) -> Step:
        classes, learner = self.dataset.classes, self.options.learner
        inputs = evaluate.Inputs(
            predictions=predictions[predict.TABLE],
            true_labels=self.index[index.TRUTH],
            pseudo_labels=labels[pseudo_label.TABLE] if labels else None,
            epochs=training[train.EPOCH_LABELS]
            if training and learner and learner.is_self_training
            else None,
        )
        return Step(
            evaluate.STAGE,
            evaluate.Config(classes.names, classes.background, self.options.is_supervised),
            inputs,
        )
