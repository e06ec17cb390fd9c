"""True labels from the source itself: its class directories, shards and list files."""

import re
from collections import Counter
from collections.abc import Callable, Mapping

from ovda.datasets.class_names import ClassList, normalize_name
from ovda.datasets.layout import FilesBySplit, count_unmatched_labels, find_true_labels
from ovda.datasets.omissions import format_counts

UNLABELED_NAME = re.compile(r"un(sorted|labell?ed|classified|known)|new|inbox|todo|to(sort|label)")


def find_source_truth(
    files: FilesBySplit,
    classes: ClassList,
    listed_labels: Mapping[str, str],
    split_depth: int | None,
    notify: Callable[[str], None],
) -> dict[str, str]:
    """Return true labels by path, and `notify` of the directories and listed labels that match no class.

    In a yes/no question, those beside the positive class are negative. Otherwise precision would be 100%.
    """
    labels = find_true_labels(files, classes, listed_labels, split_depth)
    unmatched = count_unmatched_labels(files, listed_labels, labels)
    if classes.background and set(labels.values()) == {classes.positive_class}:
        negatives = Counter(
            {
                name: count
                for name, count in unmatched.items()
                if not UNLABELED_NAME.fullmatch(normalize_name(name))
            }
        )
        if negatives:
            aliased = classes.with_aliases(classes.background, negatives)
            labels = find_true_labels(files, aliased, listed_labels, split_depth) | labels
            unmatched -= negatives
            notify(
                f"Images whose true label is taken to be {classes.background!r}: {format_counts(negatives)}."
            )
    if unmatched:
        notify(
            "Images without a true label, because their sub-directory or listed label matches no class: "
            f"{format_counts(unmatched)}."
        )
    return labels
