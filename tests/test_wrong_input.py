"""Invalid input gives a one-line error and exit code 2, and writes nothing to the store."""

import select
import socket
from pathlib import Path

import pytest

FILES = {
    "empty/notes.txt": "no images here",
    "flat/a.jpg": "",
    "typo.yaml": "data: photos\ntemplate: 'a {}'",
    "broken.yaml": "data: [photos",
    "twice.yaml": "data: photos\ndata: other",
    "nodata.yaml": "classes: [a, b]",
    "entry.yaml": "data: photos\nclasses: [a, {name: b, wordng: c}]",
    "setting.yaml": "data: photos\nsettings: {train: {epoch: 3}}",
    "splits.yaml": "data: photos\nsplits: {train: Bag, test: Hat}",
    "label.csv": "path,label\nBag/0018.png,Bga",
    "path.csv": "path,label\nBag/none.png,Bag",
    "clash.csv": "path,label\nBag/0018.png,Bag\nBag/0018.png,Trouser",
    "columns.csv": "file,class\nBag/0018.png,Bag",
    "titled.csv": "My classes\nclass\nBag\nTrouser",
    "header.csv": "path,label",
    "prompts.csv": "label,prompt\nBga,a bag",
    "prompts.json": '{"Bag": "a bag"}',
    "templates.txt": "a photo of a {}.\na photo",
    "names.csv": "Bag\nTrouser",
}


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture(scope="module")
def tiny_resnet(save_random_model):
    return save_random_model(vision={"layers": [1, 1, 1, 1], "width": 8})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "nowhere does not exist"),
        ("empty", "No images in"),
        ("names.csv", "needs a header row that names path"),
        ("nosuch://bucket/photos", "Protocol not known"),
        ("sftp://me:secret@{address}/photos", "holds a password"),
        ("flat", "No class names"),
        ("photos --classes Bag --background Bag", "only the background class, 'Bag'"),
        ("photos --classes crane,Crane", "'crane' and 'Crane' have the same normalized name"),
        ("photos --classes clases.txt", "Cannot read the class list"),
        ("photos --classes titled.csv", "could be a header or a class"),
        ("photos --set labels.source=header.csv", "labels none of the images"),
        ("photos --model ViT-B-33", "Unknown model 'ViT-B-33'"),
        ("photos --teacher rn50", "Did you mean 'RN50'?"),
        ("photos --model RN50:opnai", "Did you mean 'openai'?"),
        ("photos --model hf-hub:nothing", "Write hf-hub:org/repo"),
        ("photos --model empty", "has no open_clip_config.json"),
        ("photos --method consensus --set encode.vision=dino", "Give org/repo"),
        ("photos --method consensus --corrections nowhere.csv", "Cannot read the corrections file"),
        ("photos --method zeroshot", "Did you mean 'zero-shot'?"),
        ("photos --set train.epoch=3", "Did you mean 'train.epochs'?"),
        ("photos --method zero-shot --set label.k=3", "Did you mean 'labels.k'?"),
        ("photos --set labels.k=0", "labels.k cannot be '0'"),
        ("photos --set train.position=back", "'end', 'middle' or 'front'"),
        ("photos --set train.learning_rate=nan", "finite"),
        ("photos --set labels.source=topk", "Give top-k, threshold, all, consensus, truth, or"),
        ("photos --set encode.device=cuda:99", "this machine has only"),
        ("photos --set labels.k", "has no value"),
        ("photos --template photo", "has no {}"),
        ("photos --template templates.txt", "'a photo' has no {}"),
        ("photos --set prompts.source=gpt", "Give templates, llm, or"),
        ("photos --set prompts.source=prompts.csv", "row 2: 'Bga' is no class"),
        ("photos --set prompts.source=prompts.json", "a list of sentences"),
        ("photos --set prompts.endpoint=http://{address}/v1", "needs prompts.llm"),
        ("photos --set prompts.endpoint=http://{address}/v1?key=secret", "must be a plain URL"),
        ("photos --set prompts.endpoint=http://me:secret@{address}/v1", "must be a plain URL"),
        ("photos --set prompts.llm=/no/such/model", "has no config.json"),
        ("photos --method pest --set prompts.fusion=vote", "Choose uniform or two-step"),
        ("photos --sample 0", "--sample cannot be 0"),
        ("photos --teachers RN50", "Did you mean '--teacher'?"),
        ("photos --until encode", "invalid choice"),
        ("photos --until index --refresh train", "no stage train to refresh"),
        ("photos --until train --out a.csv", "stops short of"),
        ("photos --out labels.xlsx", ".csv or .parquet"),
        ("photos --classes names.csv --out names.csv", "would overwrite"),
        ("photos --store names.csv", "is a file"),
        ("photos --set labels.source=label.csv", "row 2: 'Bga' is no class. Did you mean 'Bag'?"),
        ("photos --set labels.source=path.csv", "row 2: 'Bag/none.png' is not among"),
        ("photos --set labels.source=clash.csv", "row 3: row 2 conflicts"),
        ("photos --set labels.source=columns.csv", "needs a header row"),
        ("typo.yaml", "Did you mean 'templates'?"),
        ("broken.yaml", "is not valid YAML"),
        ("twice.yaml", "duplicate key"),
        ("nodata.yaml", "'data' is missing"),
        ("entry.yaml", "Did you mean 'classes.wording'?"),
        ("setting.yaml", "Did you mean 'train.epochs'?"),
        ("splits.yaml", "No images in Hat/"),
        ("eurosat", "Give --root"),
        ("eurosta --root photos", "Did you mean 'eurosat'?"),
    ],
)
def test_invalid_input_is_rejected(photos, ovda, listener, arguments, message):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    output = ovda("adapt", "--method", "upl", *arguments.format(address=address).split())
    assert (output.code, output.out) == (2, "")
    [line] = output.err.splitlines()
    assert message in line
    assert "secret" not in line
    assert not Path(".ovda").exists()
    assert select.select([listener], [], [], 0)[0] == [], "the rejected URL was contacted"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--classes", "bag," + "very " * 100 + "long"], "too long for the model's 32 tokens"),
        (["--set", "train.length=80"], "too long for the model's 32 tokens"),
        (["--model", "{resnet}", "--set", "encode.precision=int8"], "needs a standard ViT"),
        (["--model", "{resnet}", "--method", "must"], "must masks a standard ViT"),
    ],
)
def test_model_incompatibility_is_rejected_before_any_stage(
    photos, ovda, tiny_clip, tiny_resnet, arguments, message
):
    options = [argument.format(resnet=tiny_resnet) for argument in arguments]
    output = ovda("adapt", photos, "--method", "upl", "--model", tiny_clip, *options)
    assert output.code == 2
    assert message in output.err
    assert not Path(".ovda/stages").exists()
