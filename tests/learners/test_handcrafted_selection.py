import numpy as np
import plain_handcrafted as plain
import pytest
from pathomic_cohorts import awkward_table
from sklearn.metrics import mutual_info_score

from coverslip.learners.handcrafted.candidates import Candidates
from coverslip.learners.handcrafted.information import Levels
from coverslip.learners.handcrafted.selection import SELECTORS, rank_sum_top, rank_sum_z


def everyone(table):
    return Candidates(table.T, np.arange(len(table)))


@pytest.mark.parametrize(("samples", "width", "classes"), [(121, 1500, 4), (30, 600, 2), (200, 300, 3), (40, 9, 2)])
def test_both_selectors_choose_what_the_plain_version_does(samples, width, classes):
    rng = np.random.default_rng(samples)
    table, labels = awkward_table(samples, width, rng), np.arange(samples) % classes
    rows = np.sort(rng.permutation(samples)[: 2 * samples // 3])
    candidates = Candidates(table.T, rows)
    for name, expected in plain.select(table[rows], labels[rows], classes).items():
        np.testing.assert_array_equal(SELECTORS[name](candidates, labels[rows], classes), expected)


def test_the_filter_is_the_whole_matrix_s_in_whatever_order_it_is_asked():
    rng = np.random.default_rng(0)
    table = awkward_table(25, 800, rng)
    usable, filled = plain.filled(table)
    expected, candidates = plain.correlation_filter(filled, usable), everyone(table)
    assert 100 < len(expected) < len(usable) - 100
    assert sorted(filter(candidates.passes_filter, rng.permutation(800))) == list(expected)


def test_a_chain_of_twins_keeps_every_other_link():
    turns = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    # Neighbours are correlated at cos 0.25 = 0.97, and the next but one at 0.88.
    candidates = everyone(np.cos(turns[:, None] + 0.25 * np.arange(7)))
    assert [link for link in range(6, -1, -1) if candidates.passes_filter(link)] == [6, 4, 2, 0]


def test_twins_at_the_very_threshold_are_decided():
    rng = np.random.default_rng(0)
    for _ in range(200):
        first, other = np.linalg.qr(np.c_[np.ones(50), rng.normal(size=(50, 2))])[0].T[1:]
        candidates = everyone(np.c_[first, 0.95 * first + (1 - 0.95**2) ** 0.5 * other])
        assert candidates.passes_filter(1) in (True, False)
        assert candidates.passes_filter(0)


def test_z_is_scipys_with_ties():
    rng = np.random.default_rng(0)
    table, labels = rng.poisson(2, (50, 30)).astype(np.float32), rng.integers(3, size=50)
    expected = [plain.rank_sum_z(table.astype(float), labels == label) for label in range(3)]
    np.testing.assert_allclose(rank_sum_z(table.T.copy(), labels, 3), expected, atol=1e-9)


def test_information_is_scikit_learns():
    standard = 1.5 * np.random.default_rng(0).normal(size=(6, 150))
    levels, found, members = np.digitize(standard, [-1, 1]), Levels(standard), np.arange(150) < 40
    np.testing.assert_allclose(found.information_with(2), [mutual_info_score(own, levels[2]) for own in levels])
    np.testing.assert_allclose(found.information_on(members), [mutual_info_score(own, members) for own in levels])


def test_the_top_by_rank_sum_passes_over_a_copy_and_a_constant():
    table, positive = np.random.default_rng(0).normal(size=(80, 20)), np.arange(80) < 30
    table[positive, 7] += 4
    table[positive, 3] -= 1.5
    np.testing.assert_array_equal(rank_sum_top(table, positive, 5), plain.rank_sum(table, positive, 5))
    table[:, 8], table[:, 0] = 2 * table[:, 7], 1
    assert list(rank_sum_top(table, positive, 2)) == [7, 3]
    assert list(rank_sum_top(table[:, [0, 3, 7]], positive, 5)) == [2, 1, 0]
