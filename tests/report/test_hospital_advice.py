"""The advice that a report gives when the features reveal the sites in TCGA's barcodes."""

import html

import numpy as np
from cohorts import write_bag, write_study, write_table

import coverslip


def test_the_advice_names_the_value_that_reads_barcodes(tmp_path):
    rng = np.random.default_rng(0)
    sites = np.arange(48) % 4
    patients = [f"TCGA-A{site}-{index:04}" for index, site in enumerate(sites)]
    for patient, site in zip(patients, sites, strict=True):
        write_bag(tmp_path / "bags" / f"{patient}.h5", 5 * np.eye(4)[site] + rng.normal(size=(6, 4)))
    write_table(tmp_path / "clinical.csv", {"case": patients, "label": rng.permutation(["a", "b"] * 24)})
    settings = '[validation]\nfolds = 2\n[models]\nheads = ["moments"]'
    results = coverslip.run(write_study(tmp_path, outcome='label = "label"', rest=settings))
    report = html.unescape(results.report.read_text(encoding="utf-8"))
    assert 'hospital = "TCGA site"' in report
