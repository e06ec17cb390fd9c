"""A run's record after SIGTERM, if the main thread never gets to save it."""

import signal

import pytest

from ovda.runs.records import Run, read_run
from ovda.runs.termination import record_termination
from ovda.store.store import Store


@pytest.mark.parametrize(
    ("signal_name", "state", "expected_state"),
    [
        ("SIGTERM", "running", "interrupted"),
        ("SIGTERM", "complete", "complete"),
        ("SIGUSR1", "running", "running"),
    ],
)
def test_sigterm_is_recorded_without_an_exception(tmp_path, signal_name, state, expected_state):
    store, signal_number = Store(str(tmp_path)), getattr(signal, signal_name)
    record = Run(id="1", dataset="shop", source="photos", method="upl", model="RN50", steps=[], state=state)
    record.save(store)
    previous_handler = signal.signal(signal_number, lambda *_: None)
    try:
        with record_termination(store, record):
            signal.raise_signal(signal_number)
    finally:
        signal.signal(signal_number, previous_handler)
    assert read_run(store, "1").state == expected_state
