import json
import math
import os
import subprocess

import pytest
from pytest import approx
from typer.testing import CliRunner

from banditd.cli.main import cli
from harness.servers import BANDITD, ROOT

EXAMPLE = (ROOT / "examples/results.csv").read_text()
CLEAN = "experiment,effect,se\nalpha,2.8,1\nbeta,-0.3,1.6\n"
COUNTS = "control_users,control_conversions,variant_users,variant_conversions"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def run(tmp_path):
    def run(text, *options):
        (tmp_path / "f.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return CliRunner().invoke(
            cli, ["impact", str(tmp_path / "f.csv"), *options], catch_exceptions=False
        )

    return run


@pytest.fixture
def groups(run):
    def groups(text, *options):
        answer = run(text, *options, "--json")
        assert answer.exit_code == 0, answer.stderr
        return json.loads(answer.stdout)["groups"]

    return groups


def shipped(group):
    return [each["arm"] or each["experiment"] for each in group["results"] if each["shipped"]]


def test_the_command_matches_the_reference_vector(run, groups):
    (group,) = groups(EXAMPLE)
    assert (group["group"], group["experiments"], group["shipped"]) == (None, 10, 3)
    figures = [group[key] for key in ("naive", "estimate", "low", "high")]
    assert figures == approx([8.1, 5.514653, 2.006605, 9.258910], abs=1e-6)
    assert sum(x["shrunken"] for x in group["results"] if x["shipped"]) == approx(figures[1])
    assert "These differ in team (checkout, search)" in group["notes"][-1]
    table = run(EXAMPLE, "--by", "Team").stdout
    assert table.count("Corrected:") == table.count("fewer than 10 experiments") == 2


def test_one_wild_imprecise_result_changes_little(groups):
    (group,) = groups(EXAMPLE + "tiny,1000,1500,search\n")
    assert [group[key] for key in ("estimate", "low", "high")] == approx(
        [5.51, 2.01, 9.26], abs=0.05
    )


def test_different_metrics_are_never_pooled_but_letter_case_splits_none(groups):
    found = groups("experiment,metric,effect,se\na,Clicks,3,1\nb,clicks,1,1\na,revenue,90,80\n")
    assert [(g["metric"], g["experiments"], g["naive"]) for g in found] == [
        ("Clicks", 2, 3),
        ("revenue", 1, 0),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffExperiment , EFFECT,Se\r\nalpha,2.8,1\r\n\r\n,,\r\nbeta,-0.3,1.6",
        "Results for Q4\n\nexperiment;effect;se\nalpha;2,8;1\nbeta;\N{MINUS SIGN}0,3;1,6\n",
        "se\texperiment\teffect\t\n1\talpha\t+2.8\t\n1.6\tbeta\t-3e-1\t\n",
        'sep=,\r"experiment","effect","se"\r"alpha","280%","100%"\rbeta,-30%,160%\r',
        "Test name,Lift,Std. Error\nalpha,$2.80,$1.00\nbeta,($0.30),$1.60\nSource: our tool\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(groups, text):
    assert groups(text) == groups(CLEAN)


@pytest.mark.parametrize(
    ("heading", "no", "yes"),
    [
        ("shipped", "", "x"),
        ("Shipped?", "No", "Yes"),
        ("is_shipped", "0", "1"),
        ("wasShipped", "FALSE", "TRUE"),
        ("Launched", "", "yes"),
        ("Rolled out (Y/N)", "N", "Y"),
        ("Decision", "Rolled back", "Shipped"),
        ("Status", "On hold", "Launched"),
        ("Launched", "", "2025-01-06"),
        ("Ship date", "n/a", "6 Jan 2025"),
    ],
)
def test_the_sheet_says_what_was_shipped(run, groups, heading, no, yes):
    text = f"experiment,effect,se,{heading}\nalpha,2.8,1,{no}\nbeta,-0.3,1.6,{yes}\n"
    assert shipped(*groups(text)) == ["beta"]
    assert "guess" not in run(text).stdout


def test_a_guess_is_said_first_and_names_a_column_that_may_know(run, groups):
    text = "experiment,effect,se,Launched,In prod\na,2.8,1,2025-01-06,no\nb,1,1,2025-02-03,yes\n"
    assert run(text).stdout.startswith("Note: Shipping is guessed")
    (group,) = groups(text)
    assert shipped(group) == ["a"]
    assert "pass --shipped 'In prod'" in group["notes"][0]
    assert shipped(*groups(text, "--shipped", "in prod")) == ["b"]


@pytest.mark.parametrize(
    ("heading", "lower"),
    [("better", "lower"), ("Direction", "Decrease"), ("lower_is_better", "1"), ("Goal", "min")],
)
def test_where_lower_is_better_the_falls_win(run, groups, heading, lower):
    rows = f"rise,churn,3,1,{lower}\nfall,churn,-2.5,1,{lower}\nblank,churn,-4,1,{lower}\n"
    text = f"experiment,metric,effect,se,{heading}\n{rows.removesuffix(lower + chr(10))}\n"
    (group,) = groups(text)
    assert (group["better"], shipped(group), group["naive"]) == ("lower", ["fall", "blank"], -6.5)
    assert "churn (lower is better)" in run(text).stdout


@pytest.mark.parametrize("heading", ["variation", "Variant name", "arm", "design"])
def test_only_one_variation_of_an_experiment_ships(groups, heading):
    rows = "one,Control,0,0\none,B,3,1\none,C,4,1\none,D,2.5,1\ntwo,B,0,1\n"
    (group,) = groups(f"experiment,{heading},effect,se\n{rows}")
    assert (group["experiments"], shipped(group), group["naive"]) == (2, ["C"], 4)


def test_a_guess_ships_an_experiment_once_unless_its_rows_are_separate_runs(groups):
    rows = "one,red,3,1\none,blue,4,1\n"
    (group,) = groups(f"experiment,colour,effect,se\n{rows}")
    assert (group["experiments"], shipped(group)) == (1, ["blue"])
    assert "read as its variations, named in 'colour'" in group["notes"][1]
    (group,) = groups(f"experiment,team,effect,se\n{rows}")
    assert (group["experiments"], group["naive"]) == (2, 7)


@pytest.mark.parametrize(
    "text",
    [
        "experiment,arm,effect,se,Shipped?\none,B,1,1,y\none,C,1.5,1,y\none,D,-2,1,y\n",
        "id,experiment,colour,effect,se\n1,one,red,1,0.1\n2,one,blue,1.5,0.1\n",
        "experiment,effect,se\none - variant B,1,0.1\none (variant C),1.5,0.1\n",
    ],
)
def test_variations_are_never_added_up_and_the_guess_is_said_first(run, groups, text):
    (group,) = groups(text)
    assert (group["experiments"], group["shipped"], group["naive"]) == (1, 1, 1.5)
    assert "is guessed" in run(text).stdout.splitlines()[0]


def test_three_decimals_beside_whole_errors_are_not_thousands(groups):
    effects = [round(1.1 + 0.13 * n, 3) for n in range(12)]
    rows = "".join(f"e{n},{effect:.3f},1\n" for n, effect in enumerate(effects))
    (group,) = groups(f"experiment,effect,se\n{rows}")
    assert [each["effect"] for each in group["results"]] == effects


def test_a_long_table_is_printed_whole_and_aligned(run):
    lines = run(CLEAN + "".join(f"寿司{n},{n},1\n" for n in range(600))).stdout.splitlines()
    rows = [line for line in lines if line.startswith("寿司")]
    assert len(rows) == 600
    assert {len(row) + 2 for row in rows} == {len(lines[2])}


def test_a_column_may_name_the_shipped_variation_and_segments_stay_apart(groups):
    rows = "x,B,DE,3,1,B\nx,C,DE,4,1,B\nx,B,FR,1,1,C\nx,C,FR,2,1,C\n"
    found = groups(f"experiment,variation,country,effect,se,shipped\n{rows}", "--by", "country")
    assert [(g["group"], g["experiments"], shipped(g)) for g in found] == [
        ("DE", 1, ["B"]),
        ("FR", 1, ["C"]),
    ]


@pytest.mark.parametrize(
    ("headings", "cells", "effect", "se"),
    [
        ("effect,ci_low,ci_high", "3,1.04,4.96", 3, 1),
        ("Lift,Lower 90% CI,Upper 90% CI", "3%,1.355%,4.645%", 0.03, 0.01),
        ("lower bound,upper bound", "1.04,4.96", 3, 1),
        ("effect,2.5 %,97.5 %", "3,1.04,4.96", 3, 1),
        ("effect,95% CI", '1,"[-0.96, 2.96]"', 1, 1),
        ("effect,interval", "-3,-4.96 to -1.04", -3, 1),
        ("effect,interval,confidence level", "3,±2.576,99%", 3, 1),
        ("effect,low,high,confidence level", "3,1.04,4.96,99.7%", 3, 1),
        (f"arm,{COUNTS}", "control panel,10000,1000,10000,1200", math.log(1.2), 0.04041),
        ("effect,p-value", "-3,0.0027", -3, 1),
        ("effect,p (one-sided)", "3,0.00135", 3, 1),
        ("effect,se,p_value", "3,,0.0027", 3, 1),
        ("effect,se,p_value", "3,1,<0.01", 3, 1),
        (COUNTS, '"10,000",1000,10000,1200', math.log(1.2), 0.04041),
        (COUNTS, "1000,20,1000,0", math.log(0.5 / 20.5), 1.431),
        (f"lift,{COUNTS}", "20%,10000,1000,10000,1200", 0.2, 0.0485),
        (f"effect,{COUNTS}", "0.02,10000,1000,10000,1200", 0.02, 0.004423),
        ("arm,visitors,conversions", "control,10000,1000\nx,b,10000,1200", math.log(1.2), 0.04041),
    ],
)
def test_the_standard_error_is_derived(groups, headings, cells, effect, se):
    ((result,),) = (group["results"] for group in groups(f"experiment,{headings}\nx,{cells}\n"))
    assert (result["effect"], result["se"]) == approx((effect, se), rel=1e-3)


@pytest.mark.parametrize("name", ["mean", "Sum", "total", "Average"])
def test_an_experiment_may_be_called_like_a_total(groups, name):
    (group,) = groups(f"{CLEAN}{name},4,1\n")
    assert shipped(group) == ["alpha", name]


def test_a_mean_that_happens_to_be_the_sum_is_an_experiment(groups):
    assert shipped(*groups(f"{CLEAN}mean,2.5,1\n")) == ["alpha", "mean"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("experiment,effect\na,1\n", "lacks se"),
        ("experiment,effect,se\n", "it has 0 results"),
        ("experiment,lift,delta,se\na,1,2,1\n", "'lift' and 'delta' could both be the effect"),
        (CLEAN + "c,1,0\n", "line 4: se must be above 0"),
        (CLEAN + "c,nan,1\n", "line 4: effect must be a number, not 'nan'"),
        (CLEAN + "c,1,5,2\n", "line 4 has more cells"),
        (CLEAN + 'c,"1,5",2\n', "line 4: effect: the ',' in '1,5' may mark decimals or thousands"),
        (CLEAN + "c,5%,2%\n", "line 2: '2.8' has no % sign"),
        (CLEAN + "alpha,2.8,1\n", "line 4 repeats 'alpha' of line 2"),
        (CLEAN + "Total,2.5,2.6\n", "line 4 looks like a total"),
        (CLEAN + "Mean,1.25,1.3\n", "line 4 looks like a total"),
        (CLEAN + "Total,7,\n", "line 4 looks like a total"),
        ('experiment,effect,se\na,"1,234",50\n', "may mark decimals or thousands"),
        ("experiment,effect,se,shipped\na,1,1,maybe\n", "shipped must be yes or no"),
        (
            "experiment,effect,se,launched,deployed\na,1,1,y,n\n",
            "'launched' and 'deployed' disagree",
        ),
        ("experiment,effect,se,better\na,1,1,green\n", "line 2: better must be higher or lower"),
        ("experiment,effect,se,direction\na,3,1,up\nb,-3,1,down\n", "name it 'better'"),
        ("experiment,effect,se,direction\na,-3,1,down\n", "name it 'better'"),
        (
            "experiment,arm,effect,se,shipped\na,B,1,1,y\na,C,2,1,y\na,D,2,1,n\n",
            "lines 2 and 3 both ship 'a'",
        ),
        ("experiment,effect,p\na,1,<0.001\n", "line 2: no se follows from the p-value '<0.001'"),
        ("experiment,effect,p\na,0,0.98\n", "line 2: no se follows"),
        ("experiment,effect,low,high\na,5,0.01,0.09\n", "line 2: the interval must rise"),
        (f"experiment,{COUNTS}\na,10,20,10,2\n", "line 2 has 20 conversions of 10 users"),
        (f"experiment,effect,{COUNTS}\na,-7,1000,20,1000,30\n", "does not follow from the counts"),
        ("experiment,arm,users,conversions\na,red,9,1\na,blue,9,2\n", "no row whose variation is"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(run, text, cause):
    answer = run(text)
    assert (answer.exit_code, answer.stdout) == (1, "")
    assert cause in answer.stderr


def test_accents_work_under_an_ascii_locale(tmp_path):
    (tmp_path / "f.csv").write_bytes("experiment,effect,se,équipe\ncafé 寿司,3,1,Zürich\n".encode())
    command = [BANDITD, "impact", tmp_path / "f.csv", "--by", "Équipe".encode()]
    printed = subprocess.check_output(command, env=os.environ | ASCII)
    assert rb"caf\xe9 \u5bff\u53f8" in printed
    assert b"Shipped 1 of 1" in printed
