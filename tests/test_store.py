"""Cache keys, records, feature parts and checkpoints."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovda.errors import InputError
from ovda.io.hashing import compute_cache_key
from ovda.store.checkpoints import Checkpoints
from ovda.store.features import ITEM_SCHEMA, FeatureBank, add_part
from ovda.store.records import FORMAT_VERSION, Record
from ovda.store.store import CorruptFileError, Store

VALUES = st.recursive(
    st.none() | st.integers() | st.text('ab,"', max_size=3),
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(st.text("ab", max_size=2), children, max_size=3)
    ),
)


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path))


@given(st.dictionaries(st.text(max_size=2), VALUES), VALUES, VALUES)
def test_keys_are_equal_exactly_for_equal_values(settings, first, second):
    assert compute_cache_key(settings) == compute_cache_key(dict(reversed(settings.items())))
    assert (compute_cache_key(settings, first) == compute_cache_key(settings, second)) == (first == second)


def test_put_never_overwrites_and_corruption_is_detected(store):
    first, second = store.put("f", "a.bin", b"one"), store.put("f", "a.bin", b"two")
    assert (store.read(first), store.read(second)) == (b"one", b"two")
    Path(store.get_file_url(first)).write_bytes(b"on")
    assert (store.is_intact(first), store.is_intact(second)) == (False, True)
    with pytest.raises(CorruptFileError):
        store.read(first)


@pytest.mark.parametrize("text", ["", '{"format": 1, "crea', "[]", '{"format": 1, "created": []}', "\0\xff"])
def test_invalid_record_is_read_as_none(store, tmp_path, text):
    (tmp_path / "record.json").write_text(text)
    assert store.read_record("record.json", Record) is None


def test_newer_record_format_is_rejected(store, tmp_path):
    (tmp_path / "record.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="newer ovda"):
        store.read_record("record.json", Record)


def test_locate_uses_the_newest_recorded_part(store, tmp_path):
    add_part(store, "bank", [("a", 0), ("b", 0)], np.float32([[1, 2], [3, 4]]), {"x": "empty file"})
    add_part(store, "bank", [("b", 0)], np.float32([[5, 6]]), {})
    add_part(store, "bank", [("c", 0)], np.float32([[7, 8]]), {})
    max(tmp_path.glob("bank/*.json")).unlink()

    bank = FeatureBank(store, "bank")
    located = bank.locate(pl.DataFrame({"digest": ["c", "b", "a"], "view": 0}, schema=ITEM_SCHEMA))
    features = [
        part and pl.read_parquet(tmp_path / part)["features"][row].to_list()
        for *_, part, row in located.rows()
    ]
    assert features == [None, [5, 6], [1, 2]]
    assert bank.unreadable == {"x": "empty file"}


def test_load_falls_back_from_a_corrupt_checkpoint(store, tmp_path):
    checkpoints = Checkpoints(store, "c")
    checkpoints.save([b"first"])
    checkpoints.save([b"second"])
    assert len(list(tmp_path.glob("c/*"))) == 2
    Checkpoints(store, "c").save([b"third"])
    max(tmp_path.glob("c/*.safetensors")).write_bytes(b"thi")
    assert list(Checkpoints(store, "c").load()) == [b"second"]
    assert not list(Checkpoints(store, "c", ignore_cache=True).load())
