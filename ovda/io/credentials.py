"""Detects credentials in URLs, so that they reach no record, log or flow parameter."""

import os
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote

from ovda.errors import InputError, OvdaError, TransientError

SCHEME = re.compile(r"([a-z][a-z0-9+]{0,30})://", re.I)
CHAIN_SEPARATOR = re.compile(r"::(?=[\w+]+(?:://|::))")
# fsspec protocols without userinfo: a path follows `://`, or for github `org:repo@revision`.
PATH_SCHEMES = {"file", "local", "memory", "zip", "tar", "libarchive", "dir", "github"}
# `NAME@host` is a user name, container or bucket in these. In all others it is treated as a token.
USERNAME_SCHEMES = {
    *("sftp", "ssh", "ftp", "smb", "hdfs", "webhdfs"),
    *("abfs", "abfss", "az", "adl", "wasb", "wasbs", "oci"),
}
PORTLESS_SCHEMES = {"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss", "r2", "hf"}
# Parameters that hold a network address, whose scheme may be missing.
ADDRESS_KEYS = ("endpoint", "ray")

QUERY_PARAMETER = re.compile(r"[?&;#]([^=?&;#/\s]+)=([^?&;#\s]*)")
SECRET_WORD = re.compile(
    r"\w*(token|key|secret|password|passwd|passphrase|credential|signature|auth|authorization|jwt)s?"
    r"|auth(entication|code)|\w*sess(ion)?(id)?|sig|sign|pass|pwd|pw|sas|code|creds|sid|hmac|bearer"
    r"|cookie|ticket|otp"
)
# A long random value is treated as a secret, unless its name says that it identifies a file.
RANDOM_VALUE = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24,}", re.I)
IDENTIFIER_WORD = re.compile(
    r"v|version\w*|id|rev|revision|ref|commit|sha\d*|md5|checksum|etag|file\w*|path|name|prefix"
)


def reject_credentials(value: object, key: str = "") -> None:
    """Raise `InputError` if a URL in `value`, or in a collection nested in it, has credentials."""
    if isinstance(value, Mapping):
        for item_key, item in value.items():
            reject_credentials(item_key)
            reject_credentials(item, str(item_key))
        return
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            reject_credentials(item, key)
        return
    text = str(value)
    if isinstance(value, os.PathLike):  # pathlib collapses `://` to `:/`
        text = re.sub(r"(?<=\w\w):/(?!/)", "://", text)
    if key.endswith(ADDRESS_KEYS) and "://" not in text:
        text = f"http://{text}"
    if has_credentials(text):
        raise InputError(
            "A URL holds a password, a token or a signature, which would end up in records and logs. "
            "Give credentials through the environment or fsspec's configuration, "
            "and an endpoint's key in OVDA_LLM_API_KEY."
        )


def has_credentials(text: str) -> bool:
    """Return whether a URL in `text`, including each link of an fsspec chain, has credentials."""
    for link in CHAIN_SEPARATOR.split(text):
        for match in SCHEME.finditer(link):
            address = link[match.end() :]
            if _has_secret_userinfo(match[1].lower(), address) or _has_secret_query(address):
                return True
    return False


def redact_credentials(message: str) -> str:
    """Return `message` with each URL that has credentials cut after its scheme."""
    return re.sub(
        r"\b(\w+://)\S+", lambda url: f"{url[1]}[redacted]" if has_credentials(url[0]) else url[0], message
    )


@contextmanager
def redact_errors() -> Iterator[None]:
    """Replace an exception whose traceback quotes credentials, such as a redirect to a presigned URL."""
    try:
        yield
    except Exception as error:
        report = "".join(traceback.format_exception(error))
        if redact_credentials(report) == report:
            raise
        message = redact_credentials(str(error))
        if isinstance(error, OvdaError):
            raise type(error)(message) from None
        raise (TransientError if isinstance(error, OSError) else OvdaError)(message) from None


def _has_secret_userinfo(scheme: str, address: str) -> bool:
    """Avoids `urlsplit`, which ends the userinfo at an unescaped `/`, `?` or `#` in a password."""
    if scheme in PATH_SCHEMES or "@" not in address or address.startswith("arn:"):
        return False
    authority = re.sub(r"\[[\da-f:.]+\]", "localhost", address.partition("/")[0], flags=re.I)
    userinfo, _, host_and_port = authority.rpartition("@")
    if userinfo and (":" in userinfo or scheme not in USERNAME_SCHEMES):
        return True
    host, colon, port = host_and_port.partition(":")
    after_authority = address.partition("/")[2]
    if not colon or "@" not in after_authority:
        return False
    # Either `host:port/path@name`, or `user:pass/word@host`.
    if userinfo and not port:
        return False
    if scheme in PORTLESS_SCHEMES or not re.fullmatch(r"\d{1,5}", port):
        return True
    is_hostname = bool(userinfo) or "." in host or host == "localhost"
    return not is_hostname and bool(re.search(r"@[\w-]+(\.[\w-]+)+(:\d+|/)", after_authority))


def _has_secret_query(address: str) -> bool:
    for name, value in QUERY_PARAMETER.findall(unquote(address)):
        words = re.findall(r"[a-z]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        if any(SECRET_WORD.fullmatch(word.rstrip("0123456789")) for word in words):
            return True
        if RANDOM_VALUE.search(value) and not any(map(IDENTIFIER_WORD.fullmatch, words)):
            return True
    return False
