"""Write a prefect.yaml with a scheduled deployment for each manifest."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ovda.errors import InputError

EXAMPLE = "ovda deploy s3://bucket/shop.yaml --store s3://bucket/store --work-pool gpu"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "manifests", nargs="*", metavar="MANIFEST", help="files, URLs or shipped names (default: all shipped)"
    )
    add("--root", metavar="URL", help="the folder in which the manifests' data lies")
    add("--work-pool", default="ovda", metavar="NAME", help="(default: ovda)")
    add("--work-queue", metavar="NAME", help="within the pool")
    add(
        "--job-variable",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="such as image=ours or env.A=1",
    )
    add("--tag", action="append", default=[], help="for every deployment")
    add(
        "--concurrency-limit",
        type=int,
        default=1,
        metavar="N",
        help="runs of one deployment at once (default: 1)",
    )
    add("--out", default="prefect.yaml", metavar="FILE", help="(default: prefect.yaml)")


def run_command(arguments: Namespace) -> None:
    from ovda.cli.printing import print_json
    from ovda.flows.deployment_file import DeploymentRequest, write_deployment_file
    from ovda.io.filesystems import resolve_location
    from ovda.io.terminal import escape_control_characters

    request = DeploymentRequest(
        manifests=arguments.manifests,
        store=arguments.store,
        root=arguments.root,
        work_pool=arguments.work_pool,
        work_queue=arguments.work_queue,
        job_variables=_parse_job_variables(arguments.job_variable),
        tags=arguments.tag,
        concurrency_limit=arguments.concurrency_limit,
    )
    deployments = write_deployment_file(request, location := resolve_location(arguments.out))
    if arguments.json:
        print_json({"file": location, "deployments": deployments})
    else:
        names = ", ".join(deployment["name"] for deployment in deployments)
        message = f"Wrote {names} to {arguments.out}. Apply it with `prefect deploy --all`."
        print(escape_control_characters(message))


def _parse_job_variables(assignments: list[str]) -> dict[str, Any]:
    """Return the variables, decoding each value that is valid JSON. Values under `env.` stay strings."""
    import json

    variables: dict[str, Any] = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"--job-variable {assignment} has no value. Write it like image=ours.")
        if key.startswith("env."):
            variables.setdefault("env", {})[key.removeprefix("env.")] = value
            continue
        try:
            variables[key] = json.loads(value)
        except ValueError:
            variables[key] = value
    return variables
