"""The class of ovda's flows, for what must happen before Prefect creates a flow run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from prefect import Flow

from ovda.flows.embedded import use_embedded_server
from ovda.io.credentials import reject_credentials


class GuardedFlow[**P, R](Flow[P, R]):
    """Rejects credentials before Prefect stores the parameters, and provides the embedded server."""

    if not TYPE_CHECKING:  # keeps the overloaded signatures of `Flow`

        def __call__(self, *args, **kwargs):
            reject_credentials([dict(zip(self.parameters.properties, args, strict=False)), kwargs])
            with use_embedded_server():
                return super().__call__(*args, **kwargs)

        def with_options(self, **options):
            flow = super().with_options(**options)
            flow.__class__ = type(self)  # Prefect always constructs a plain `Flow`
            return flow

        def to_deployment(self, *args, **options):
            reject_credentials([args, options])
            return super().to_deployment(*args, **options)

        async def ato_deployment(self, *args, **options):
            reject_credentials([args, options])
            return await super().ato_deployment(*args, **options)


def create_flow[**P, R](function: Callable[P, R]) -> Flow[P, R]:
    """A decorator. The flow takes the name of `function`."""
    return GuardedFlow(function, name=function.__name__, persist_result=False)
