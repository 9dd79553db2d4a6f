import json

import numpy as np
import pytest
from cohorts import training_of
from pathomic_cohorts import ORGANS, classes_of, handcrafted, samples_of

from coverslip.pathomics import feature_names
from coverslip.report.blocks import Chart
from coverslip.report.handcrafted.exploration import exploration_section
from coverslip.report.handcrafted.search import search_section

MODEL, NAMES = handcrafted(), feature_names()


def fitted(folder, table, labels):
    """On the first half. The second is held out."""
    samples, outcome, (seen, new) = samples_of(folder, table), classes_of(labels, 3), np.split(np.arange(len(table)), 2)
    return (
        MODEL.learner.fit(MODEL, training_of(samples.take(seen), outcome.take(seen))),
        samples.take(new),
        outcome.take(new),
    )


def by_name(section):
    blocks = [block for block in section.blocks if not isinstance(block, str)]
    return {block.name if isinstance(block, Chart) else block.title: block for block in blocks}


def drawn(section):
    return {name: block.svg() for name, block in by_name(section).items() if isinstance(block, Chart)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Only twelve shape features vary, and four mark each class."""
    labels, table = np.arange(72) % 3, np.full((72, len(NAMES)), np.nan)
    table[:, :12] = np.random.default_rng(0).normal(size=(72, 12)) + 5 * np.eye(3)[labels].repeat(4, 1)
    return fitted(tmp_path_factory.mktemp("study"), table, labels)


def test_the_search_section_has_both_tables_and_every_selected_feature(study):
    section = search_section(json.loads(json.dumps(study[0].notes)))
    blocks = by_name(section)
    assert blocks["AUC by selector and classifier"].rows.shape == (6, 5)
    assert blocks["AUC by feature family"].rows.to_numpy().tolist() == [["Shape", *["1.00"] * 4]]
    frequencies = blocks["selected_features"].data
    assert set(frequencies["name"]) <= set(NAMES[:12])
    assert frequencies["share_colon"].sum() == pytest.approx(10)
    assert frequencies["name"][0] in drawn(section)["selected_features"]


def test_distinct_classes_show_in_every_view_and_users_text_stays_text(study):
    fit, samples, outcome = study
    columns = {"$ER$": ["_<b>$x^$", "no", None] * 12, "age": [None, *map(str, range(35))], "empty": [None] * 36}
    section = exploration_section(MODEL, fit.state, samples, outcome, columns | {"id": list(samples.ids)}, 0)
    blocks, pictures = by_name(section), drawn(section)
    assert sorted(blocks["Samples in each cluster"].rows[list(ORGANS[:3])].to_numpy().ravel()) == [0] * 6 + [12] * 3
    assert list(blocks["Case retrieval"].rows["Mean average precision"]) == ["1.00"] * 3
    assert list(blocks["Case retrieval"].rows["Prevalence"]) == ["0.31"] * 3
    assert list(blocks["AUC by feature family, on these samples"].rows["Mean"]) == ["1.00"] * 2
    assert pictures["violins"].count(">***<") >= 10
    assert "_&lt;b&gt;$x^$ (12)" in pictures["umap_column_1"]
    assert "missing (36)" in pictures["umap_column_3"]
    assert "other or missing (20)" in pictures["umap_column_4"]


@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 3, 6], range(8)], ids=str)
def test_a_small_fold_shows_what_it_can_and_says_what_it_is(study, rows):
    fit, samples, outcome = study
    rows = np.array(rows)
    section = exploration_section(MODEL, fit.state, samples.take(rows), outcome.take(rows), {}, 0, fold="2")
    assert "no hold-out set" in section.blocks[0]
    assert ("umap" in drawn(section)) == (len(rows) == 8)


@pytest.mark.parametrize("varying", [0, 1])
def test_one_feature_or_none(tmp_path, varying):
    table = np.zeros((24, len(NAMES)))
    table[:, :varying] = np.arange(24)[:, None] % 2
    fit, samples, outcome = fitted(tmp_path, table, np.arange(24) % 3)
    assert len(drawn(search_section(fit.notes))) == varying
    assert bool(drawn(exploration_section(MODEL, fit.state, samples, outcome, {}, 0))) == varying


def test_samples_that_define_no_feature(study, tmp_path):
    samples, outcome = samples_of(tmp_path, np.full((9, len(NAMES)), np.nan)), classes_of(np.arange(9) % 3, 3)
    assert "umap" not in drawn(exploration_section(MODEL, study[0].state, samples, outcome, {}, 0))
