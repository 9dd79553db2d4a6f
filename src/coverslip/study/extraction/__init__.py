"""Per-slide work: from files to tissue, nuclei and feature sets in a store."""
