"""Counts the images that the splits or the sample leave without a label."""

from collections import Counter

from ovda.datasets.layout import TRAIN, UNSPLIT, FilesBySplit, get_split_depth
from ovda.datasets.listing import ImageFile
from ovda.datasets.omissions import OmissionCounts


def count_unlabelled_images(
    files: list[ImageFile], files_by_split: FilesBySplit, sampled_files: FilesBySplit
) -> OmissionCounts:
    """`files_by_split` holds the `files` that are in a split, and `sampled_files` those in use."""
    outside_counts: Counter[str] = Counter()
    if sum(map(len, files_by_split.values())) < len(files):
        depth = get_split_depth({UNSPLIT: files}) or 0
        paths = (file.path for file in set(files).difference(*files_by_split.values()))
        outside_counts.update("/".join(path.split("/")[:-1][: depth + 1]) or "." for path in paths)
    counts: OmissionCounts = {
        "outside_splits": outside_counts,
        "train_split": Counter({TRAIN: len(sampled_files.get(TRAIN, []))}),
        "not_sampled": Counter(
            {split: len(files_by_split[split]) - len(sampled_files[split]) for split in files_by_split}
        ),
    }
    return {reason: +groups for reason, groups in counts.items() if groups.total()}
