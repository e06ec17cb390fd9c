"""Runs the command in a process of its own, without Prefect and without importing torch again."""

import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

CONTEXT = multiprocessing.get_context("forkserver")
# Not ovda's own modules, which start polars' threads: those do not survive a fork.
CONTEXT.set_forkserver_preload(["torch", "open_clip"])


class ForkedCommand:
    """A context manager that kills the process on exit. `environment` is added to this process's."""

    def __init__(self, *arguments, environment=None):
        self._files = [NamedTemporaryFile(), NamedTemporaryFile()]  # noqa: SIM115 (closed on exit)
        paths = [file.name for file in self._files]
        variables = dict(os.environ) | (environment or {})
        self.process = CONTEXT.Process(
            target=_run_command, args=(list(map(str, arguments)), variables, os.getcwd(), paths)
        )
        self.process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        for file in self._files:
            file.close()

    def wait(self, timeout=240):
        """Return the exit code, standard output and standard error."""
        self.process.join(timeout)
        assert self.process.exitcode is not None, f"still running after {timeout} s"
        return self.process.exitcode, *(Path(file.name).read_text() for file in self._files)


def _run_command(arguments, environment, working_directory, output_paths):
    os.chdir(working_directory)
    os.environ.update(environment)
    for descriptor, path in enumerate(output_paths, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)

    from ovda.cli.main import main
    from ovda.flows import launcher
    from ovda.runs.executor import Executor, execute_plan

    launcher.run_flow = lambda run: execute_plan(Executor().prepare_models(run), Executor())
    sys.exit(main(arguments))
