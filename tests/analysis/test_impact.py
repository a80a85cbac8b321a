import json
import subprocess

import numpy as np
import pytest
from pytest import approx

from banditd.analysis.impact import impact_of
from banditd.cli.results_file import ResultsFileError, read_results
from banditd.schemas.impact import Result
from banditd.stats.impact import total_effect
from banditd.stats.table import DAY
from harness.builders import experiment, users, visit
from harness.servers import BANDITD, ROOT, bearer
from harness.time_travel import pass_time

EXAMPLE = ROOT / "examples/results.csv"
CLEAN = "experiment,effect,se\nalpha,2.8,1\nbeta,-0.3,1.6\n"


def read(tmp_path, text):
    (tmp_path / "f.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_results(tmp_path / "f.csv")[0]


def test_the_command_matches_the_reference_vector():
    (group,) = json.loads(subprocess.check_output([BANDITD, "impact", EXAMPLE, "--json"]))["groups"]
    assert (group["group"], group["experiments"], group["shipped"]) == (None, 10, 3)
    figures = [group[key] for key in ("naive", "estimate", "low", "high")]
    assert figures == approx([8.1, 5.514653, 2.006605, 9.258910], abs=1e-6)
    assert sum(each["shrunken"] for each in group["results"] if each["shipped"]) == approx(
        figures[1]
    )
    assert group["notes"] == [
        "These differ in team (checkout, search); if that matters, group by it."
    ]
    table = subprocess.check_output([BANDITD, "impact", EXAMPLE, "--by", "Team"], text=True)
    assert table.count("Corrected:") == table.count("fewer than 10 experiments") == 2


def test_intervals_cover_about_95_percent_where_the_naive_sum_does_not():
    rng, covered, naive_bias = np.random.default_rng(1), [], []
    while len(covered) < 600:
        truths, errors = rng.normal(0.2, 1, 30), rng.uniform(0.7, 1.5, 30)
        effects = rng.normal(truths, errors)
        if (shipped := effects / errors > 1.96).any():
            total = total_effect(effects, errors, shipped)
            covered.append(total.low <= truths[shipped].sum() <= total.high)
            naive_bias.append((effects - truths)[shipped].sum())
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(naive_bias) > 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffExperiment , EFFECT,Se\r\nalpha,2.8,1\r\n\r\n,,\r\nbeta,-0.3,1.6",
        "Results for Q4\n\nexperiment;effect;se\nalpha;2,8;1\nbeta;\N{MINUS SIGN}0,3;1,6\n",
        "se\texperiment\teffect\t\n1\talpha\t+2.8\t\n1.6\tbeta\t-3e-1\t\n",
        'sep=,\r"experiment","effect","se"\r"alpha","280%","100%"\rbeta,-30%,160%\r',
        "experiment,effect,se,shipped\nalpha,2.8,1,TRUE\nbeta,-0.3,1.6,no\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("experiment,effect\na,1\n", "lacks se"),
        ("experiment,effect,se\n", "it has 0 results"),
        (CLEAN + "c,1,0\n", "line 4: se must be above 0"),
        (CLEAN + "c,nan,1\n", "line 4: effect must be a number, not 'nan'"),
        (CLEAN + "c,1,5,2\n", "line 4 has more cells"),
        (CLEAN + "c,5%,2%\n", "line 2: '2.8' has no % sign"),
        (CLEAN + "alpha,2.8,1\n", "line 4 repeats 'alpha' of line 2"),
        (CLEAN + "Total,2.5,2.6\n", "line 4 looks like a total"),
        ('experiment,effect,se\na,"1,234",50\n', "may mark decimals or thousands"),
        ("experiment,effect,se,shipped\na,1,1,maybe\n", "shipped must be yes or no"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(tmp_path, text, cause):
    with pytest.raises(ResultsFileError, match=cause):
        read(tmp_path, text)


def test_one_wild_imprecise_result_changes_little(tmp_path):
    (group,) = impact_of(
        read(tmp_path, EXAMPLE.read_text() + "tiny,1000,1500,search\n"), None
    ).groups
    assert (group.estimate, group.low, group.high) == approx((5.51, 2.01, 9.26), abs=0.05)


def test_letter_case_does_not_split_a_metric_and_ticks_mean_shipped(tmp_path):
    results = read(tmp_path, "experiment,metric,effect,se,shipped\na,Sales,1,1,x\nb,sales,3,1,\n")
    assert [(g.experiments, g.naive) for g in impact_of(results, None).groups] == [(2, 1)]


def test_an_experiment_with_many_arms_has_one_say():
    def fit(arms):
        many = Result(experiment="many", treatments=arms, effect=5, se=1, shipped=False)
        others = [Result(experiment=str(n), effect=n / 2, se=1, shipped=n == 4) for n in range(5)]
        (group,) = impact_of(others + [many] * arms, by=None).groups
        return group.experiments, group.estimate

    assert fit(20) == approx(fit(1), abs=0.02)


def test_different_metrics_are_never_pooled(tmp_path):
    results = read(tmp_path, "experiment,metric,effect,se\na,clicks,3,1\na,revenue,90,80\n")
    groups = impact_of(results, by=None).groups
    assert [(g.metric, g.naive, g.estimate) for g in groups] == [
        ("clicks", 3, approx(3)),
        ("revenue", 0, 0),
    ]


def test_the_service_adds_up_its_own_finished_experiments(serve, store):
    config = {
        name: experiment(policy="fixed", tags={"team": name[0]}) for name in ("won", "lost", "live")
    }
    service = serve(config)
    assert service.get("/impact") == {"groups": [], "left_out": []}
    for name, rate in (("won", 0.26), ("lost", 0.18), ("live", 0.4)):
        visit(service, name, users(4000), {"a": 0.2, "b": rate})
        pass_time(store, name, DAY)
    service.reconfigure({"won": config["won"] | {"winner": "b"}, "live": config["live"]})

    (group,) = service.get("/impact")["groups"]
    assert (group["metric"], group["experiments"], group["shipped"]) == ("conversion", 2, 1)
    assert group["naive"] == approx(np.log(1.3), abs=0.01)
    assert group["low"] < group["estimate"] < group["naive"]
    assert [each["group"] for each in service.get("/impact", by="team")["groups"]] == ["l", "w"]
    assert service.http.get("/impact?by=taem", headers=bearer("analyst")).status_code == 422
    assert service.arms("won", "weight") == {"a": 0, "b": 1}


def test_no_finished_experiment_is_misread_or_silently_dropped(serve, store):
    config = {name: experiment(policy="fixed") for name in ("promoted", "killed-early", "empty")}
    config["lower"] = experiment(
        policy="fixed", metrics=[{"name": "conversion", "better": "lower"}]
    )
    service = serve()
    service.put_config(config)
    for name, rate in (("promoted", 0.3), ("killed-early", 0.1), ("lower", 0.1)):
        visit(service, name, users(2000), {"a": 0.2, "b": rate})
    for name in ("promoted", "lower"):
        pass_time(store, name, DAY)
    service.put_config({name: config[name] | {"winner": "b"} for name in ("promoted", "lower")})
    service.put_config({"promoted": experiment(arms=["b"], control="b")}).raise_for_status()

    impact = service.get("/impact")
    assert [
        [
            (each["experiment"], each["shipped"], round(np.exp(each["effect"]), 1))
            for each in g["results"]
        ]
        for g in impact["groups"]
    ] == [[("killed-early", False, 0.5), ("promoted", True, 1.5)], [("lower", True, 0.5)]]
    assert [each["experiment"] for each in impact["left_out"]] == ["empty"]
