"""The keys of `[cluster]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from coverslip.study.file.keys import OneOrMore, Place, Positive, Section, key

# These go into job scripts, so they hold nothing that a shell would act on, and cannot start a line of their own.
Word = Annotated[str, Field(pattern=r"^\w[\w.,:/@+-]*$")]
Directive = Annotated[str, Field(pattern=r"^-[\w .,:/@+=\[\]-]+$")]


class ClusterSection(Section):
    scheduler: Literal["slurm", "pbs", "lsf"] | None = key(
        None, 'The batch system that starts workers: `"slurm"`, `"pbs"` or `"lsf"`.'
    )
    workers: int = key(4, "The most jobs at a time.", ge=1, le=1000)
    cores: int = key(8, "Cores for each job.", ge=1)
    memory_gb: Positive = key(32.0, "Memory for each job.")
    gpu: bool = key(False, "Ask for a GPU for each job.")
    hours: Positive = key(4.0, "Each job's time limit. One that ends is replaced while there is work.")
    queue: Word | None = key(None, "The queue, or partition.")
    account: Word | None = key(None, "The account, or project, to charge.")
    modules: Annotated[list[Word], OneOrMore] = key([], "Environment modules that each job loads.")
    directives: Annotated[list[Directive], OneOrMore] = key(
        [], 'More options for the batch system, such as `"--constraint=a100"`.'
    )
    interface: Word | None = key(
        None, 'The network between the nodes, such as `"ib0"`. By default, that of this machine\'s name.'
    )
    logs: Place | None = key(None, "A folder that every node sees, for the jobs' logs. By default, in the cache.")
    wait_hours: Positive = key(24.0, "How long work may wait with no worker at all.")

    @model_validator(mode="after")
    def _names_its_scheduler(self) -> Self:
        if not self.scheduler and self.model_dump(exclude={"wait_hours"}, exclude_defaults=True):
            raise ValueError('set `scheduler` to "slurm", "pbs" or "lsf", so that the other keys take effect')
        return self
