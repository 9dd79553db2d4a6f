"""The keys of `[pairs]`."""

from coverslip.study.file.keys import Section


class PairsSection(Section):
    pass
