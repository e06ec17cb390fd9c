"""The progress bar of encoder training, and an estimate of the remaining time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ovda.io.terminal import create_progress_bar, log_warning
from ovda.learners.self_training.algorithm import Algorithm

FORWARD_COST = 0.25  # the cost of encoding an image, relative to training on it
MIN_REPORTED_SECONDS = 60


class ProgressReporter:
    def __init__(
        self, algorithm: Algorithm, image_count: int, collapse_sample_size: int, is_visible: bool
    ) -> None:
        training_passes, forward_passes = algorithm.estimate_pass_counts()
        self._total_count, self._finished_count, self._step_count = round(training_passes * image_count), 0, 0
        self._forward_cost = FORWARD_COST * (
            forward_passes * image_count + min(image_count, collapse_sample_size)
        )
        self._bar = create_progress_bar("train", self._total_count, "images") if is_visible else None

    def __enter__(self) -> ProgressReporter:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._bar is not None:
            if not error_type:
                self._bar.total = self._bar.n  # the initial total was an estimate
            self._bar.close()

    def skip_images(self, image_count: int) -> None:
        """Advance by the `image_count` images that were trained on before a resume."""
        self._finished_count += image_count
        if self._bar is not None and image_count:  # resetting `last_print_n` distorts the rate
            self._bar.n = self._bar.last_print_n = self._finished_count
            self._bar.initial += image_count

    @contextmanager
    def time_step(self, image_count: int) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._finished_count += image_count
        self._step_count += 1
        if self._bar is None:
            return
        self._bar.update(image_count)
        if self._step_count == 2:  # step 1 includes kernel selection and allocation
            seconds_per_image = (time.monotonic() - start) / image_count
            remaining_seconds = seconds_per_image * (
                self._total_count - self._finished_count + self._forward_cost
            )
            if remaining_seconds >= MIN_REPORTED_SECONDS:
                self._bar.clear()
                duration = format_duration(remaining_seconds)
                log_warning(f"On this hardware, training will take about {duration} more.")


def format_duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.0f} h"
