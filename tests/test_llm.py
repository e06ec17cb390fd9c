"""The prompts stage with a local model, a real endpoint, and a mock endpoint that injects faults."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from torch.nn import functional as F

import ovda as package
from ovda.prompts.llm.endpoint import Endpoint
from ovda.prompts.llm.int8 import quantize_decoder
from ovda.prompts.llm.local import LocalModel
from ovda.prompts.llm.questions import build_questions, describe_domain
from ovda.prompts.llm.sampling import MAX_NEW_TOKENS, sample_tokens
from ovda.prompts.settings import PromptSettings

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "sk-dummy-0123456789"
PRETRAINED_MODEL = ["--model", "ViT-B-32"]


def build_llm_options(count=2, **settings):
    settings = {"source": "llm", "llm": SMALL_MODEL, "count": count} | settings
    return ["--method", "zero-shot", *(f"--set=prompts.{key}={value}" for key, value in settings.items())]


def get_generated_count(ovda):
    return json.loads(ovda("show", "prompts", "--json").out)["generated"]


@pytest.fixture(scope="module")
def model():
    local_model = LocalModel(SMALL_MODEL, torch.device("cpu"), allow_int8=False)
    local_model.model.float()  # so that rounding does not change the sampled tokens
    return local_model


def test_local_replies_match_transformers_generate(model):
    def generate_reply(question):
        messages, generator = (
            [{"role": "user", "content": question.text}],
            torch.Generator().manual_seed(question.seed),
        )
        inputs = model.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )

        def select_token(tokens, logits):
            return F.one_hot(sample_tokens(logits, [generator]), logits.shape[1]).float()

        tokens = model.model.generate(
            **inputs, do_sample=False, max_new_tokens=MAX_NEW_TOKENS, logits_processor=[select_token]
        )
        return model.tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    questions = [
        *build_questions("mug", "offices", 5, 0)[::4],
        *build_questions("a desk chair", "offices", 1, 0),
    ]
    assert model(questions) == list(map(generate_reply, questions))


@torch.no_grad()
def test_int8_model_predicts_like_fp32(model):
    messages = [
        {"role": "user", "content": build_questions("river", "maps", 1, 0)[0].text},
        {"role": "assistant", "content": "A river is a long, winding ribbon of water between green fields."},
    ]
    inputs, quantized = (
        model.tokenizer.apply_chat_template(messages, return_tensors="pt"),
        deepcopy(model.model),
    )
    quantize_decoder(quantized, model.tokenizer)
    actual, expected = (
        network(**inputs).logits[0, -16:].log_softmax(1) for network in (quantized, model.model)
    )
    assert 0 < F.kl_div(actual, expected, reduction="batchmean", log_target=True) < 0.1


def test_local_reply_depends_on_its_seed_and_not_its_batch(model):
    question = build_questions("mug", "", 1, 0)[0]
    batch_replies = model(
        [*build_questions("a much longer name", "offices", 1, 0), question, question._replace(seed=1)]
    )
    assert model([question]) == [batch_replies[1]]
    assert batch_replies[1] != batch_replies[2]
    assert "mug" in batch_replies[1].lower()


def test_descriptions_are_cached_by_class_and_reusable_as_a_file(photos, adapt, ovda):
    first = adapt(photos, *build_llm_options(domain="clothes"), *PRETRAINED_MODEL)
    prompts = first.read_table("prompts")
    assert get_generated_count(ovda) == 6
    assert 3 < len(prompts) <= 9
    assert first["metrics"]["accuracy"] > 0.8

    extended = adapt(
        photos,
        *build_llm_options(domain="clothes"),
        "--classes",
        "Hat,Bag,Sneaker,Trouser",
        "--until",
        "prompts",
    )
    assert get_generated_count(ovda) == 2
    assert_frame_equal(extended.read_table("prompts").filter(pl.col("label") != "Hat"), prompts)

    assert ovda("show", "prompts", "--run", first["run"], "--out", "prompts.csv").code == 0
    file_options = ["--method", "zero-shot", "--set", "prompts.source=prompts.csv"]
    assert adapt(photos, *file_options, *PRETRAINED_MODEL).ran == ["prompts"]


@pytest.mark.slow
def test_transformers_server_is_a_compatible_endpoint(photos, adapt, ovda, monkeypatch):
    monkeypatch.setattr("ovda.prompts.llm.endpoint.MAX_TOKENS", 24)  # enough for the first sentence
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve_command = [Path(sys.executable).with_name("transformers"), "serve", SMALL_MODEL]
    with subprocess.Popen(
        [*serve_command, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    ) as server:
        try:
            deadline = time.monotonic() + 180
            while True:
                assert server.poll() is None
                assert time.monotonic() < deadline
                try:
                    httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).raise_for_status()
                    break
                except httpx.TransportError:
                    time.sleep(0.2)
            options = build_llm_options(endpoint=f"http://127.0.0.1:{port}/v1", timeout=180)
            prompts = adapt(photos, *options, "--classes", "mug,bicycle", "--until", "prompts").read_table(
                "prompts"
            )
        finally:
            server.kill()
    assert get_generated_count(ovda) == 4
    assert len(prompts) > 2


class EndpointHandler(BaseHTTPRequestHandler):
    """`server.script` lists the responses to each class's successive requests. Later requests succeed."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = re.search('"(.*)"', request["messages"][0]["content"])[1]
        self.server.requested_classes.append(name)
        self.server.authorizations.add(self.headers["Authorization"])
        self.server.requests.append((request, self.headers))
        script = self.server.script.get(name)
        event = script.pop(0) if script else f"A {name} of the kind {request.get('seed')}."
        if event == "hang":
            time.sleep(1)
            return
        status, body = 200, {"choices": [{"index": 0, "message": {"role": "assistant", "content": event}}]}
        if isinstance(event, int):
            status, body = event, {"error": {"message": f"Refused for {self.headers['Authorization']}"}}
        elif isinstance(event, dict):
            body = event
        if rejected := sorted(self.server.rejected_parameters & request.keys()):
            status, body = 400, {"error": {"message": self.server.rejection_message.format(rejected[0])}}
        self.send_response(307 if self.path in self.server.redirects else status)
        self.send_header("Location", self.server.redirects.get(self.path, ""))
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch, tiny_clip):
    monkeypatch.setenv("OVDA_LLM_API_KEY", KEY + "\n")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-for-another-service")
    with ThreadingHTTPServer(("127.0.0.1", 0), EndpointHandler) as server:
        server.script, server.requested_classes, server.authorizations = {}, [], set()
        server.requests, server.redirects, server.rejected_parameters = [], {}, set()
        server.options = build_llm_options(
            endpoint=f"http://127.0.0.1:{server.server_port}/v1", retries=2, timeout=0.5
        )
        server.options += ["--model", tiny_clip]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_rate_limits_server_errors_and_timeouts_are_retried(photos, adapt, endpoint):
    endpoint.script = {"Bag": [429, 429], "Sneaker": [500, 503], "Trouser": ["hang"]}
    assert len(adapt(photos, *endpoint.options, "--until", "prompts").read_table("prompts")) == 9
    assert endpoint.authorizations == {f"Bearer {KEY}"}


def test_questions_list_other_classes_only_without_a_domain(photos, adapt, endpoint):
    def get_question(*options):
        endpoint.requests.clear()
        adapt(photos, *endpoint.options, "--until", "prompts", *options)
        questions = (body["messages"][0]["content"] for body, _ in endpoint.requests)
        return next(question for question in questions if '"Bag"' in question)

    assert {"Sneaker", "Trouser"} <= set(re.findall(r"\w+", get_question()))
    assert "Suitcase" in get_question("--classes", "Bag,Suitcase")  # a reply for other classes is not reused
    assert "Sneaker" not in get_question("--set=prompts.domain=clothes")
    assert get_question("--set=prompts.context_classes=0").startswith('What does "Bag"')


def test_listed_classes_are_bounded_and_independent_of_their_order():
    names = [f"name{index}" for index in range(50)]
    domain = describe_domain("name0", names, 8)
    assert len(set(re.findall(r"name\d+", domain))) == 1 + 8
    assert describe_domain("name0", names[::-1], 8) == domain


def test_pest_drops_only_generated_descriptions_that_fit_no_image(photos, adapt, endpoint):
    endpoint.script = {"Bag": ["The moon orbits the earth.", "A bag is a breed of hunting dog."]}
    Path("set.yaml").write_text(
        "data: photos\nclasses: [Bag, Sneaker, {name: Trouser, descriptions: [a volcano at night.]}]"
    )
    options = ["set.yaml", *endpoint.options, "--method=pest", "--set=train.epochs=1", "--set=train.views=0"]
    options += ["--set=train.learning_rate=1e-7", "--set=encode.precision=fp32"]
    filtered, unfiltered = adapt(*options), adapt(*options, "--set=train.filter_descriptions=false")
    prompts = pl.read_parquet(next(Path(".ovda/stages/train").rglob("*description-filter.parquet")))
    assert prompts["generated"].sum() == 4
    assert set(prompts.filter(~pl.col("kept"))["generated"]) == {True}

    # The same training on a file of the remaining prompts gives the same head.
    prompts.filter("kept").select("label", "prompt").write_csv("kept.csv")
    from_file = adapt(*options, "--set=prompts.source=kept.csv")
    heads = [
        package.load(run["classifier"]).scorer.class_features for run in (filtered, from_file, unfiltered)
    ]
    torch.testing.assert_close(heads[0], heads[1])
    assert not torch.allclose(heads[0], heads[2])


def test_endpoint_failure_keeps_finished_classes(photos, adapt, ovda, endpoint):
    endpoint.script = {"Bag": [503] * 3}  # the request and both retries
    output = ovda("adapt", photos, *endpoint.options)
    assert output.code == 1
    assert "Finished classes are kept" in output.err
    endpoint.requested_classes.clear()
    adapt(photos, *endpoint.options, "--until", "prompts")
    assert endpoint.requested_classes == ["Bag", "Bag"]
    adapt(photos, *endpoint.options, "--set", "prompts.count=3", "--until", "prompts")
    assert len(endpoint.requested_classes) == 2 + 3


@pytest.mark.parametrize(
    ("event", "code", "message"),
    [(401, 2, "Check prompts.endpoint"), ({"page": "a login form"}, 1, "not a chat completion")],
)
def test_api_key_is_absent_from_messages_records_and_logs(
    photos, ovda, endpoint, prefect_server, caplog, event, code, message
):
    endpoint.script = {"Bag": [event] * 2, "Sneaker": [f"A Sneaker, says {KEY}."]}
    output = ovda("adapt", photos, *endpoint.options)
    assert (output.code, message in output.err) == (code, True)
    assert endpoint.requested_classes.count("Bag") == (1 if event == 401 else 2)
    runs = httpx.post(f"{prefect_server}/flow_runs/filter", json={"sort": "START_TIME_DESC", "limit": 1}).text
    assert "The endpoint" in runs
    stored = b"".join(file.read_bytes() for file in Path(".ovda").rglob("*") if file.is_file())
    assert KEY not in output.err + caplog.text + runs + stored.decode(errors="replace")


def test_bad_replies_change_no_label_and_empty_ones_are_requested_again(photos, adapt, ovda, endpoint):
    endpoint.script = {
        "Bag": ["", None, {"choices": []}, " "],
        "Sneaker": [
            ".",
            "shoe " * 500,
            "I am sorry, but I cannot help with that.",
            "Trousers have two long legs.",
        ],
        "Trouser": [
            "Trousers " + " ".join(f"{index}0987654321" for index in range(99)),
            *["The moon orbits the earth."] * 3,
        ],
    }
    options = [*endpoint.options, *PRETRAINED_MODEL, "--set=prompts.count=4", "--set=prompts.fusion=two-step"]
    labels = adapt(photos, *options).read_table("predict")
    assert labels["label"].equals(labels["zero_shot_label"])
    endpoint.requested_classes.clear()
    adapt(photos, *options)
    assert endpoint.requested_classes == ["Bag"] * 4

    endpoint.script = {name: [""] * 2 for name in ("Bag", "Sneaker", "Trouser")}
    output = ovda("adapt", photos, *endpoint.options, *PRETRAINED_MODEL, "--seed", 1)
    assert (output.code, "only empty replies" in output.err) == (1, True)


def request_replies(server, question_count=1):
    settings = PromptSettings(endpoint=f"http://127.0.0.1:{server.server_port}/v1", llm="model", retries=0)
    return Endpoint(settings)(build_questions("mug", "", question_count, 0))


def test_only_the_api_key_is_sent_and_not_across_a_redirect(endpoint, monkeypatch, tmp_path):
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY", "API_KEY", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    headers = "X-Api-Key: private\nAuthorization: Bearer private\nUser-Agent: private"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", headers)
    (tmp_path / "netrc").write_text("default login private password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    endpoint.redirects["/v1/chat/completions"] = f"http://localhost:{endpoint.server_port}/other"
    request_replies(endpoint)
    assert [headers["Authorization"] for _, headers in endpoint.requests] == [f"Bearer {KEY}", None]
    assert not [headers for _, headers in endpoint.requests if "private" in str(headers)]


@pytest.mark.parametrize(
    ("rejected", "message", "expected"),
    [
        ({"seed"}, "Unknown name '{}'", {"temperature", "max_completion_tokens"}),
        ({"max_completion_tokens", "temperature"}, "{}: not permitted", {"seed", "max_tokens"}),
        ({"seed", "max_tokens"}, "Invalid request", set()),
    ],
)
def test_rejected_parameters_are_omitted(endpoint, rejected, message, expected):
    endpoint.rejected_parameters, endpoint.rejection_message = rejected, message
    assert all(reply.startswith("A mug") for reply in request_replies(endpoint, 2))
    # The second question needs a single request.
    assert [body.keys() - {"model", "messages"} for body, _ in endpoint.requests[-2:]] == [expected] * 2


def test_text_parts_are_joined(endpoint):
    parts = [{"type": "text", "text": text} for text in ("A mug has ", "a handle.")]
    endpoint.script = {"mug": [[{"type": "reasoning", "text": "Let me think."}, *parts]]}
    assert request_replies(endpoint) == ["A mug has a handle."]


def test_empty_replies_are_not_cached(photos, adapt, endpoint):
    def request_seeds(*options):
        endpoint.requests.clear()
        adapt(photos, *endpoint.options, "--set=prompts.domain=clothes", "--until", "prompts", *options)
        return [body["seed"] for body, _ in endpoint.requests]

    seed = build_questions("Bag", "", 1, 0)[0].seed
    endpoint.script = {"Bag": ["", "A bag has two handles.", "<think>Cut off while reasoning"]}
    assert len(request_seeds()) == 6
    assert [request_seeds() for _ in range(3)] == [[seed], [seed + 1], []]

    # Version 0.1.0 stored empty replies beside the others.
    [path] = [path for path in Path(".ovda/descriptions").iterdir() if "Trouser" in path.read_text()]
    replies = json.loads(path.read_text())["replies"]
    path.write_text(json.dumps({"format": 1, "wording": "Trouser", "replies": dict.fromkeys(replies, " ")}))
    assert len(request_seeds("--classes", "Bag,Trouser")) == 2
