import numpy as np
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from coverslip.learners.handcrafted.discriminants import SHRINKAGE, discriminant_chances, fit_discriminant
from coverslip.learners.handcrafted.forest import fit_forest, forest_chances, grow_trees
from coverslip.learners.handcrafted.one_versus_rest import CLASSIFIERS, LEAST_CHANCE, class_scores, fit_classes


class Shrunk(EmpiricalCovariance):
    def fit(self, table):
        super().fit(table)
        self.covariance_ = (1 - SHRINKAGE) * self.covariance_ + SHRINKAGE * np.eye(table.shape[1])
        return self


@pytest.fixture
def scene():
    rng = np.random.default_rng(0)
    table, new = rng.random((2, 150, 10))
    return table, table[:, 0] + table[:, 1] ** 2 + 0.15 * rng.normal(size=150) > 1, new


@pytest.mark.parametrize(
    ("pooled", "oracle"),
    [
        (True, LinearDiscriminantAnalysis("lsqr", covariance_estimator=Shrunk())),
        (False, QuadraticDiscriminantAnalysis(reg_param=SHRINKAGE)),
    ],
)
def test_the_discriminants_are_scikit_learns(scene, pooled, oracle):
    if not pooled:
        pytest.importorskip("sklearn", minversion="1.9")  # Before that, its QDA divided by n - 1.
    table, members, new = scene
    found = discriminant_chances(fit_discriminant(table, members, pooled=pooled), new)
    np.testing.assert_allclose(found, oracle.fit(table, members).predict_proba(new)[:, 1], atol=1e-9)


def test_a_tree_on_one_tied_feature_is_scikit_learns(scene):
    table, members, new = (16 * scene[0][:, :1]).round(), scene[1], 16 * scene[2][:, :1]
    for draws in np.random.default_rng(0).integers(150, size=(5, 100)):
        expected = DecisionTreeClassifier().fit(table[draws], members[draws]).predict_proba(new)[:, 1]
        np.testing.assert_allclose(forest_chances(grow_trees(table, members, draws[None]), new), expected)


def test_every_split_is_as_pure_as_scikit_learns_best(scene):
    """Equally pure splits are common, so whole trees cannot be compared."""
    table, members, _ = scene
    draws = np.random.default_rng(0).integers(150, size=100)
    tree, waiting = grow_trees(table, members, draws[None]), [(0, draws)]
    for node, rows in waiting:
        assert tree["chance"][node] == pytest.approx(members[rows].mean())
        assert (tree["left"][node] == node) == (len(set(members[rows])) == 1)
        if tree["left"][node] != node:
            right = table[rows, tree["feature"][node]] > tree["threshold"][node]
            sides = rows[~right], rows[right]
            best = DecisionTreeClassifier(max_depth=1).fit(table[rows], members[rows]).tree_
            gini = sum(2 * len(side) * members[side].var() for side in sides)
            assert gini == pytest.approx(best.impurity[1:] @ best.n_node_samples[1:])
            waiting += enumerate(sides, tree["left"][node])
    assert len(waiting) == len(tree["left"]) > 9


def test_the_forest_differs_from_scikit_learns_only_as_much_as_by_its_seed(scene):
    table, members, new = scene
    ours = forest_chances(fit_forest(table, members, np.random.default_rng(0)), new)
    first, second = (
        RandomForestClassifier(50, max_features=None, max_samples=2 / 3, random_state=seed)
        .fit(table, members)
        .predict_proba(new)[:, 1]
        for seed in (0, 1)
    )
    assert abs(ours - first).mean() < 1.5 * abs(second - first).mean() < 0.1


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_scores_are_floored_logs_even_of_a_lone_or_absent_class_and_of_wild_values(scene, classifier):
    table, labels = scene[0][:6], np.array([0, 0, 0, 1, 1, 2])
    state = fit_classes(table, labels, [np.arange(10)] * 4, classifier, np.random.default_rng(0))
    scores = class_scores(state, np.r_[scene[2], np.full((3, 10), [[np.nan], [3e38], [-3e38]])], 4)
    assert ((scores >= np.log(LEAST_CHANCE)) & (scores <= 0)).all()
    np.testing.assert_allclose(scores[:, 3], np.log(LEAST_CHANCE))
    assert np.ptp(np.exp(scores).sum(1)) > 0.1
