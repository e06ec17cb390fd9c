"""Times the rerun of a stage by a flow call or a deployment, on the configured server. Prints JSON."""

import argparse
import json
import os
import subprocess
import sys
import time

os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
os.environ["PREFECT_RUNNER_POLL_FREQUENCY"] = "1"  # by default a run waits up to 10 s to be picked up


def time_call(manifest: str, store: str, stage: str) -> float:
    """Return the seconds of the call, excluding the import."""
    from ovda.flows import adapt

    start = time.monotonic()
    adapt(manifest, store=store, refresh=stage)
    return time.monotonic() - start


def time_deployment(manifest: str, store: str, stage: str) -> float:
    """Return the seconds from requesting a flow run to its completion."""
    from prefect import get_client
    from prefect.deployments import run_deployment

    command = [sys.executable, "-m", "ovda.cli", "serve", manifest, "--store", store]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as runner,
        get_client(sync_client=True) as client,
    ):
        try:
            while not (deployments := client.read_deployments()) or deployments[0].paused:
                if runner.poll() is not None:
                    raise SystemExit(f"`ovda serve` exited with code {runner.returncode}.")
                time.sleep(0.5)
            start = time.monotonic()
            run = run_deployment(deployments[0].id, parameters={"refresh": stage}, poll_interval=0.5)
            if not run.state.is_completed():
                raise SystemExit(f"The run ended as {run.state}.")
            return time.monotonic() - start
        finally:
            runner.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", choices=["call", "deployment"])
    for name in ("manifest", "store", "stage"):
        parser.add_argument(name)
    args = parser.parse_args()
    time_rerun = time_call if args.interface == "call" else time_deployment
    print(json.dumps({"seconds": time_rerun(args.manifest, args.store, args.stage)}))


if __name__ == "__main__":
    main()
