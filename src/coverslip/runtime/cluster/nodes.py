"""Dask's scheduler and worker, listening on one address each. As they come, both also serve HTTP, to anyone."""

from typing import Any

import distributed
from distributed.comm import get_address_host
from distributed.utils import get_ip


class Scheduler(distributed.Scheduler):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class Worker(distributed.Worker):
    def __init__(self, scheduler: str, **options: Any) -> None:
        if not options.get("interface"):
            options["host"] = get_ip(get_address_host(scheduler))
        options["dashboard"] = False
        super().__init__(scheduler, **options)

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass
