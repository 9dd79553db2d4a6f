"""The report's sections on the handcrafted model: its search, and what its features show on unseen samples."""

from coverslip.report.handcrafted_exploration import exploration_section
from coverslip.report.handcrafted_search import search_section

__all__ = ["exploration_section", "search_section"]
