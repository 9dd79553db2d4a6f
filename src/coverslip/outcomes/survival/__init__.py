"""Time to an event, where some patients are followed for too short a time to see it."""

from coverslip.outcomes.survival.outcome import Survival, SurvivalTarget

__all__ = ["Survival", "SurvivalTarget"]
