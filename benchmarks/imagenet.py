"""The classes and prompts of the large benchmarks."""

from open_clip import IMAGENET_CLASSNAMES, OPENAI_IMAGENET_TEMPLATES

CLASS_NAMES = [
    name if IMAGENET_CLASSNAMES.index(name) == index else f"other {name}"  # two names are duplicated
    for index, name in enumerate(IMAGENET_CLASSNAMES)
]
TEMPLATES = [template("{}") for template in OPENAI_IMAGENET_TEMPLATES[:50]]
