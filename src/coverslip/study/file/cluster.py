"""The keys of `[cluster]`."""

from coverslip.study.file.keys import Section


class ClusterSection(Section):
    pass
