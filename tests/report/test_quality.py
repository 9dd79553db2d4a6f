import pandas as pd
from cohorts import make_cohort, scored_by_recipe

from coverslip.report.quality import quality_section


def test_ink_is_tabled_against_the_outcome(tmp_path):
    shares = pd.DataFrame({"share_pen": [0.2, 0.4, 0, 0.005, None]}, ["event", "event", *["censored"] * 3])
    (table,) = quality_section(scored_by_recipe(*make_cohort(tmp_path, 20), 0), {}, shares, []).blocks
    assert table.rows.iloc[0].to_dict() == {
        "Artefact": "pen",
        "Slides over 1%": 2,
        "Largest share": "40.0%",
        "Mean: censored": "0.2%",
        "Mean: event": "30.0%",
    }
