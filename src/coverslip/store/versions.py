"""The version of each step that makes stored results.

A stored result is kept under a key of its data, its settings and the versions of the steps that made it. Raise a step's
number when a change makes it give other results, and at no other time: comments and refactoring redo nothing.
"""

HEADERS = 1
"""What is remembered of each slide's header."""
FEATURE_HEADERS = 1
"""What is remembered of each feature file, its digest included."""
SCREENING = 1
"""The verdicts on labels and false colours."""
OUTLINES = 2
"""Which outline files are refused, and which area the others give."""

# These five are part of a feature set's settings, so a saved model can use only features of its own versions.
TISSUE = 1
EMBEDDING = 1
NUCLEI = 1
PATHOMICS = 1
PATCHES = 1

FITTING = 1
"""What all learners share: the outcomes' losses, the inner folds, and the reading and sampling of bags."""
LEARNERS = {
    "hotspot": 1,
    "moments": 1,
    "prototypes": 1,
    "mean": 1,
    "max": 1,
    "abmil": 1,
    "transmil": 1,
    "clinical": 1,
    "pathomics": 1,
    "handcrafted": 1,
    "densenet": 1,
    "novelty": 1,
}
HEAT_MAPS = 1
"""All of `explain` that ends in `maps/`, and each learner's `explain`."""
VOCABULARY = 1
SIMILAR_CASES = 1
PAIR_PATCHES = 1
PAIR_MAPS = 1
