"""One of several classes, such as a tumour's site of origin."""

from coverslip.outcomes.classes.outcome import Classes, ClassTarget

__all__ = ["ClassTarget", "Classes"]
