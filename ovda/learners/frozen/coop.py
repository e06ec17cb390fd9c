"""CoOp (arXiv 2109.01134): the prompt learner that UPL builds on, with its authors' settings for 16 shots."""

from pydantic import PositiveInt

from ovda.learners.frozen.upl import Upl


class CoOp(Upl):
    prompts: PositiveInt = 1
    epochs: PositiveInt = 200
