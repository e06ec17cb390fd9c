"""Credentials in URLs reach no record, message, prefect.yaml or Prefect's database."""

from pathlib import Path

import httpx
import pytest

from ovda import flows
from ovda.errors import InputError, TransientError
from ovda.io.filesystems import resolve_location

SECRET = "hunter2"


@pytest.mark.parametrize(
    "url",
    [
        "s3://KEY:SEC/RET@bucket/photos",
        "s3://KEY:123/abc@bucket",
        "s3://KEY:/a+b@bucket",
        "https://user:p#a?s s@host/x.zip",
        "https://user:12/34@example.com/x.zip",
        "https://me@example.com:p/w@host/x.zip",
        "https://TOKEN@host/x.zip",
        "https://TOKEN:@host/x.zip",
        "sftp://user:p@ss/@host/x",
        "zip://*.png::simplecache::https://TOKEN@host/x.zip",
        *(
            f"https://host/x.zip{query}"
            for query in (
                *("?auth=1", "?a=1&pwd=1", "?X-Amz-Signature=1", "?apiKey=1", "?api%5Fkey=1", "?jwt=1"),
                *("?code=1", ";jsessionid=1", "#access_token=1", "?t=" + "a1B2" * 8),
            )
        ),
    ],
)
def test_urls_with_credentials_are_refused(url):
    with pytest.raises(InputError, match="environment"):
        resolve_location(url)


@pytest.mark.parametrize(
    "url",
    [
        "s3://bucket/a@2x.png",
        "s3://bucket/12:30@2x.png",
        "s3://bucket/key=1/a.png",
        "http://host:8000/a@2x.png",
        "http://127.0.0.1:8000/me@example.com/x",
        "http://[::1]:8000/a@2x.png",
        "sftp://user@host/",
        "sftp://user@host:22/a@2x.png",
        "abfs://container@account.dfs.core.windows.net/x",
        "hf://datasets/org/repo@main/x",
        "zip://a@2x.png::s3://bucket/a@1.zip",
        "s3://bucket/x.zip?versionId=" + "a1B2" * 8,
        "https://host/x.zip?author=me&keyword=cat&download=1",
    ],
)
def test_urls_without_credentials_are_accepted(url):
    assert resolve_location(url) == url


def test_flow_parameters_are_checked_before_prefect_stores_them(photos, prefect_server):
    url = f"https://user:{SECRET}@127.0.0.1:1/x"
    for call in (
        lambda: flows.adapt(url),
        lambda: flows.adapt(Path(url), return_state=True),
        lambda: flows.adapt.with_options(name="other")(photos, settings={"prompts": {"endpoint": url}}),
        lambda: flows.adapt(photos, settings={"prompts.endpoint": url.removeprefix("https://")}),
        lambda: flows.adapt.to_deployment("other", parameters={"source": url}),
        lambda: flows.predict("shop.yaml", store=url),
        lambda: flows.compare([photos], options={"teachers": [url]}),
    ):
        with pytest.raises(InputError, match="environment"):
            call()
    assert SECRET not in read_flow_runs(prefect_server)


def read_flow_runs(api_url):
    return httpx.post(f"{api_url}/flow_runs/filter", json={"sort": "START_TIME_DESC"}).text


def test_errors_that_quote_a_manifest_are_redacted(photos, ovda, prefect_server, caplog):
    Path("shop.yaml").write_text(f"data: missing\ndownload: https://example.com/x.zip?token={SECRET}")
    assert ovda("status", "shop.yaml").err.endswith("Get it from https://[redacted]\n")
    with pytest.raises(InputError, match="redacted"):
        flows.adapt("shop.yaml")
    assert SECRET not in read_flow_runs(prefect_server) + caplog.text


def test_a_storage_error_is_redacted_in_the_run_record(photos, ovda, prefect_server, monkeypatch):
    def raise_error(run):
        raise TransientError(f"403 after a redirect to https://example.com/x?X-Amz-Signature={SECRET}")

    monkeypatch.setattr("ovda.pipeline.preflight.prepare_models", raise_error)
    with pytest.raises(TransientError):
        flows.adapt(photos)
    assert "redirect to https://[redacted]" in ovda("status").out


def test_deploy_refuses_credentials_in_job_variables(photos, ovda):
    Path("shop.yaml").write_text("data: photos")
    output = ovda("deploy", "shop.yaml", "--job-variable", f"env.DATA=s3://key:{SECRET}@bucket")
    assert (output.code, "environment" in output.err, SECRET in output.err) == (2, True, False)
    assert not Path("prefect.yaml").exists()
