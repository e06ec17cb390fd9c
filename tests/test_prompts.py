"""Templates, prompt files, the cleaning of language model replies, and prompt fusion."""

import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from ovda.classifier.fusion import compute_two_step_centroids, fuse_prompts, stack_prompt_ensemble
from ovda.classifier.scores import Scorer, compute_probabilities
from ovda.datasets.class_names import ClassList, create_class_name
from ovda.prompts.llm.questions import MAX_WORDS, build_questions, clean_responses, prepend_templates
from ovda.prompts.prompt_files import read_prompts
from ovda.prompts.templates import expand_templates


def test_two_step_fusion_matches_hand_computed_values():
    # The mean is (2/3, 1/3), so the weights are 2/3, 2/3 and 1/3, and the sum is (4/3, 1/3).
    centroid = compute_two_step_centroids(
        torch.tensor([[1.0, 0], [1, 0], [0, 1]]), torch.tensor([0, 0, 0]), 1
    )
    torch.testing.assert_close(centroid, torch.tensor([[4.0, 1]]) / 17**0.5)


@given(st.integers(0, 999), st.lists(st.integers(1, 5), min_size=2, max_size=4))
def test_fusion_matches_reference_loops(seed, prompt_counts):
    torch.manual_seed(seed)
    classes = torch.arange(len(prompt_counts)).repeat_interleave(torch.tensor(prompt_counts))[
        torch.randperm(sum(prompt_counts))
    ]
    features = F.normalize(torch.randn(len(classes), 6) + 1, dim=1)
    two_step, stacked = (
        fuse(features, classes, len(prompt_counts))
        for fuse in (compute_two_step_centroids, stack_prompt_ensemble)
    )
    for class_index, prompt_count in enumerate(prompt_counts):
        class_embeddings = list(features[classes == class_index])
        total = sum(
            float(embedding @ (sum(class_embeddings) / prompt_count)) * embedding
            for embedding in class_embeddings
        )
        torch.testing.assert_close(two_step[class_index], total / total.norm())
        for prompt_index in range(max(prompt_counts)):
            assert stacked[prompt_index, class_index].equal(class_embeddings[prompt_index % prompt_count])
    for fusion in ("uniform", "two-step", "weighted", "vote"):
        probabilities = compute_probabilities(
            features, fuse_prompts(features, classes, len(prompt_counts), fusion, 5.0)
        )
        torch.testing.assert_close(probabilities.sum(1), torch.ones(len(features)))


def test_ensemble_rules_match_hand_computed_values():
    def combine_probabilities(combine, *first_class_probabilities):
        prompts = torch.tensor([[[math.log(p)], [math.log(1 - p)]] for p in first_class_probabilities])
        return float(compute_probabilities(torch.ones(1, 1), Scorer(prompts, 1.0, combine))[0, 0])

    assert combine_probabilities("mean", 0.9, 0.4, 0.4) == pytest.approx(1.7 / 3)
    assert combine_probabilities("weighted", 0.9, 0.4, 0.4) == pytest.approx(
        (0.81 + 0.24 + 0.24) / (0.9 + 0.6 + 0.6)
    )
    assert (
        combine_probabilities("vote", 0.999, 0.49, 0.49) < 0.5
    )  # two low-confidence prompts outvote a confident one
    assert (
        combine_probabilities("vote", 0.9, 0.4) > 0.5 > combine_probabilities("vote", 0.6, 0.1)
    )  # the mean breaks a tie


def test_templates_from_open_clip_and_from_a_file(tmp_path):
    from open_clip import OPENAI_IMAGENET_TEMPLATES

    (tmp_path / "custom.txt").write_bytes("\ufeffa sketch of a {}.\r\n\r\n  a {} at night \r\n".encode())
    templates = expand_templates(["custom.txt", "open_clip", "{}.txt"], str(tmp_path))
    assert templates[:2] == ["a sketch of a {}.", "a {} at night"]
    assert [template.format("cat") for template in templates[2:-1]] == [
        template("cat") for template in OPENAI_IMAGENET_TEMPLATES
    ]
    assert templates[-1] == "{}.txt"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'label,prompt\nback_pack,"a bag, worn."\nback_pack,\'=two straps\nmug,a cup\n'),
        (
            "b.csv",
            "\ufeffMine\r\nPrompt;Label\r\na bag,  worn.;Back Pack\r\n"
            "=two straps;backpack\r\n;mug\r\na cup ;MUG",
        ),
        ("c.json", '{"back pack": ["a bag,\\nworn.", "=two straps", ""], "mug": ["a cup"]}'),
    ],
)
def test_prompt_files_in_various_dialects(tmp_path, name, text):
    Path(tmp_path, name).write_bytes(text.encode())
    classes = ClassList([create_class_name("back_pack"), create_class_name("mug"), create_class_name("pen")])
    assert read_prompts(str(tmp_path / name), classes) == {
        "back_pack": ["a bag, worn.", "=two straps"],
        "mug": ["a cup"],
    }


def test_smaller_question_count_gives_a_prefix():
    prefix, questions = (build_questions("{mug}", "kitchens", count, 0) for count in (3, 9))
    assert questions[:3] == prefix
    assert len({question.seed for question in questions + build_questions("{mug}", "kitchens", 9, 1)}) == 18
    assert all("{mug}" in question.text and "kitchens" in question.text for question in questions)


def test_clean_responses_keeps_first_sentences():
    replies = [
        "",
        ".",
        "mug " * 50,
        "<think>It is a cup. Or is it?",
        "<think>Hm. So.</think>\n\nSure, here it is:\n\n1. A **mug** has a handle. It holds tea.",
        '"A Mug has a handle"',
        "It is 9.5 cm tall, and",
    ]
    assert clean_responses(replies) == ["A mug has a handle.", "It is 9.5 cm tall, and."]
    assert prepend_templates("ABC", ["a mug.", "the mug"]) == ["a mug. A", "the mug. B", "a mug. C"]


@given(st.lists(st.text() | st.text("mug. \n:*1a<>/think", max_size=200)))
def test_cleaned_responses_are_short_unique_lines(replies):
    sentences = clean_responses(replies + replies)
    assert sentences == clean_responses(replies)
    assert all("\n" not in sentence and len(sentence.split()) <= MAX_WORDS + 1 for sentence in sentences)
