"""Cell cluster graphs (CCG): the attributes within each cluster, summarised over clusters."""

import numpy as np

from coverslip.pathomics.attributes import ATTRIBUTES, attributes
from coverslip.pathomics.clusters import LINKS, clusters
from coverslip.pathomics.statistics import FEWEST, S6, summarise, summarise_groups, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term, compose, terms, within

_IN_CLUSTER = terms(mean="mean", median="median", sd="SD", range="range")
_LINKS_USED = 6


def _terms() -> list[Term]:
    quantities = compose(ATTRIBUTES, _IN_CLUSTER, "the cluster's {operation} of {quantity}")
    summaries = summary_terms(quantities, S6, "clusters")
    return [term for link in LINKS[:_LINKS_USED] for term in within(link, summaries)]


def _measure(tile: Tile) -> np.ndarray:
    parts = []
    for members, offsets, _ in clusters(tile)[:_LINKS_USED]:
        values = attributes(tile).take(members, axis=1)
        per_cluster = summarise_groups(values, offsets, [term.name for term in _IN_CLUSTER])
        parts.append(summarise(np.concatenate(per_cluster), S6, fewest=FEWEST))
    return np.concatenate(parts)


FAMILY = Family("cluster_graph", _terms, _measure)
