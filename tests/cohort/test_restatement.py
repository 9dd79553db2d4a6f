"""A covariate that comes from the outcome is told by its values from one that predicts it well."""

import numpy as np
import pytest
from cohorts import write_table

from coverslip import InputError
from coverslip.study.planning.plan import plan_study

COUNT = 160
RNG = np.random.default_rng(0)
HIGH_RISK = RNG.random(COUNT) < 0.5
DEATH_DAYS = RNG.exponential(np.where(HIGH_RISK, 400, 3000))
CENSORING_DAYS = RNG.uniform(100, 3000, COUNT)
DAYS = np.ceil(np.minimum(DEATH_DAYS, CENSORING_DAYS))
DEAD = DEATH_DAYS < CENSORING_DAYS
RELAPSE_DAYS = np.ceil(np.minimum(DEATH_DAYS * RNG.uniform(0.1, 1, COUNT), CENSORING_DAYS))


@pytest.fixture(scope="module")
def covariates_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "bags").mkdir()
    patients = [f"P{index:03}" for index in range(COUNT)]
    for index, patient in enumerate(patients):
        np.save(folder / "bags" / f"{patient}.npy", np.full((2, 2), index, np.float32))

    def covariates_of(name, values, keys=""):
        write_table(folder / "a.csv", {"case": patients, "time": DAYS, "event": DEAD.astype(int), name: values})
        (folder / "study.toml").write_text(
            f'out = "out"\n[cohort]\ntable = "a.csv"\npatient = "case"\nfeatures.bags = "bags"\n'
            f'covariates = "{name}"\n{keys}\n[outcome]\ntime = "time"\nevent = "event"\nevent_value = 1'
        )
        return plan_study(folder / "study.toml", scan=False).cohort.samples.covariates

    return covariates_of


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("x", (DEAD & (np.arange(COUNT) % 4 > 0)).astype(int), "only patients who had the event"),
        ("x", np.where(DAYS > 500, "long", "short"), "a cut-off"),
        ("x", RELAPSE_DAYS, "follows the time"),
        ("OSSTAT", HIGH_RISK.astype(int), "by its name"),
        ("five_year_survival", HIGH_RISK.astype(int), "by its name"),
        ("BCR", HIGH_RISK.astype(int), "by its name"),
        ("treatment_outcome_first_course", HIGH_RISK.astype(int), "by its name"),
    ],
)
def test_a_restated_outcome_is_refused_unless_it_is_said_to_be_known_at_baseline(covariates_of, name, values, cause):
    with pytest.raises(InputError, match=f"restates the outcome: .*{cause}") as refusal:
        covariates_of(name, values)
    remedy = f'known_at_baseline = ["{name}"]'
    assert remedy in str(refusal.value)
    assert covariates_of(name, values, remedy).shape == (COUNT, 1)


def test_a_strong_factor_stays_a_covariate(covariates_of):
    assert covariates_of("marker", HIGH_RISK.astype(int))[:, 0].tolist() == HIGH_RISK.tolist()


def test_only_a_covariate_can_be_known_at_baseline(covariates_of):
    with pytest.raises(InputError, match="not among `covariates`"):
        covariates_of("marker", HIGH_RISK.astype(int), 'known_at_baseline = "other"')
