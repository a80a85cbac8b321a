import json
import subprocess

import jsonschema
import pytest
import yaml
from pytest import approx

from banditd.config.errors import ConfigError
from banditd.config.loading import parse_config
from banditd.config.model import time_of_end
from banditd.policies import Config, Experiment
from harness.servers import BANDITD, ROOT

HEAD = "experiments:\n  e:\n"


def parse(text):
    content = text.encode() if isinstance(text, str) else text
    return parse_config(content, "f.yaml", Config).config.experiments


def errors(text):
    with pytest.raises(ConfigError) as caught:
        parse(text)
    return str(caught.value).splitlines()


def with_keys(line):
    """An experiment with `line` on line 3, and whatever else it needs."""
    required = [key for key in ("arms: [a, b]", "window: 1d") if not line.startswith(key[:5])]
    return HEAD + "".join(f"    {key}\n" for key in [line, *required])


def test_defaults():
    found = parse(with_keys("description: Two arms"))["e"]
    assert (found.unit, found.window, found.control_arm.name) == ("user", 86_400, "a")
    assert (found.policy.name, found.policy.goal) == ("thompson", "decide")
    assert (found.primary_metric.name, found.primary_metric.rules) == (
        "conversion",
        ("binary", "any"),
    )


def test_a_sum_is_for_servers_unless_it_says_otherwise():
    line = "metrics: [{name: x, kind: sum, max: 1}, {name: y, kind: sum, max: 1, source: any}]"
    assert [metric.source for metric in parse(with_keys(line))["e"].metrics] == ["server", "any"]


def test_a_prior_as_mean_and_sd_has_that_mean_and_sd():
    alpha, beta = parse(with_keys("prior: {mean: 0.06, sd: 0.02}"))["e"].prior.counts
    assert (alpha, beta) == approx((8.4, 131.6))


def test_a_fraction_may_be_a_percentage_and_is_stored_as_what_it_means():
    keys = [
        "traffic: 1.1%",
        "margin: 2 %",
        "prior: {mean: 6%, sd: .5%}",
        "metrics: [{name: m, better: lower, guardrail: 250%}]",
    ]
    found = parse(with_keys("\n    ".join(keys)))["e"]
    assert (found.traffic, found.margin, found.metrics[0].guardrail) == (0.011, 0.02, 2.5)
    assert (found.prior.mean, found.prior.sd) == (0.06, 0.005)
    assert Experiment.model_validate_json(found.model_dump_json()) == found


@pytest.mark.parametrize(
    ("end", "before_any_unit", "later"),
    [("after: 2h", None, 7_300), ("at: 1970-01-02 02:00+02:00", 86_400, 86_400)],
)
def test_an_end_counts_from_the_first_unit_or_goes_by_the_clock(end, before_any_unit, later):
    found = parse(with_keys(f"end: {{{end}}}"))["e"]
    assert (time_of_end(found, None), time_of_end(found, 100)) == (before_any_unit, later)
    assert Experiment.model_validate_json(found.model_dump_json()) == found


def test_names_that_look_like_other_types_stay_text():
    names = ["on", "off", "no", "true", "007", "1.10", "1e3", "2027-01-02"]
    assert [arm.name for arm in parse(with_keys(f"arms: [{', '.join(names)}]"))["e"].arms] == names


def test_a_payload_has_the_types_of_yaml_1_2():
    payload = "{n: 3, x: .5, t: true, o: on, q: '3', z: ~, u: https://a.example/b, l: [1e3, 12:30]}"
    found = parse(with_keys(f"arms: [{{name: a, payload: {payload}}}]"))["e"].arms[0].payload
    assert repr(found) == repr(
        {"n": 3, "x": 0.5, "t": True, "o": "on", "q": "3", "z": None}
        | {"u": "https://a.example/b", "l": [1000.0, "12:30"]}
    )


def test_letter_case_matters_in_names_but_not_in_our_own_words():
    keys = "unit: Session\n    policy: UCB1\n    metrics: [{name: Sales, kind: Sum, max: 9}]"
    found = parse(with_keys(keys))["e"]
    assert (found.unit, found.policy.name) == ("session", "ucb1")
    assert (found.primary_metric.name, found.primary_metric.rules) == ("Sales", ("sum", "server"))


def test_anchors_and_merges_work():
    found = parse("experiments:\n  x: &base {arms: [a], window: 1h}\n  y: {<<: *base, window: 2h}")
    assert (found["y"].window, found["y"].arms) == (7200, found["x"].arms)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(encoding):
    text = with_keys("description: Größe")
    assert parse(text.replace("\n", "\r\n").encode(encoding)) == parse(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("window: 30", "window: must be a whole number with a unit"),
        ("window: 0s", "window: must be between 1s and 3650d"),
        ("arms: []", "arms: must not be empty"),
        ("arms: a, b", "arms: must be a list"),
        ("arms: [a, a]", "arms[1]: 'a' is listed twice"),
        ("arms: [a b]", "arms[0].name: a name is 1 to 64 letters"),
        (f"arms: {[f'a{n}' for n in range(101)]}", "arms: has more than the limit of 100 entries"),
        (
            f"arms: [{{name: a, payload: {'x' * 16_384}}}]",
            "arms[0].payload: is over the limit of 16 KB",
        ),
        (
            "arms: [{name: a, share: 0.7}, {name: b, share: 0.4}]",
            "arms: the pinned shares add up to 1.1",
        ),
        ("arms: [{name: a, share: 0.7}]", "arms: every arm is pinned"),
        ("arms: [{name: a, share: 1}, b]", "arms: the pinned shares add up to 1 and leave nothing"),
        (
            "arms: [{name: a, prior: {alpha: 1, beta: 9}}]",
            "arms[0].prior: needs the experiment's prior",
        ),
        ("prior: {alpha: 1, sd: 0.1}", "prior: give either alpha and beta, or mean and sd"),
        ("prior: {mean: 0.5, sd: 0.5}", "prior: a rate with mean 0.5 needs an sd under 0.5"),
        ("control: c", "control: 'c' is not one of a, b"),
        ("winner: c", "winner: 'c' is not one of a, b"),
        ("primary: c", "primary: 'c' is not one of conversion"),
        ("policy: greedy", "policy: 'greedy' is not one of 'thompson', "),
        ("policy: {epsilon: 1}", "policy: needs a name"),
        ("policy: {name: ucb1, epsilon: 1}", "policy.epsilon: is not a known key"),
        (
            "policy: {name: epsilon_greedy, epsilon: 2}",
            "policy.epsilon: must be less than or equal to 1",
        ),
        ("policy: {name: fixed, weights: {a: 1}}", "policy.weights: has no weight for 'b'"),
        ("policy: {name: fixed, weights: {a: 1, b: 1, c: 1}}", "policy.weights.c: is not an arm"),
        ("policy: {name: fixed, weights: {a: 0, b: 0}}", "policy.weights: needs a weight above 0"),
        ("metrics: [{name: m, kind: sum}]", "metrics[0]: a sum needs max"),
        ("metrics: [{name: m, max: 3}]", "metrics[0]: max applies only to kind: sum"),
        ("traffic: half", "traffic: must be a number"),
        ("traffic: 150%", "traffic: must be 100% or less"),
        ("traffic: 2,5%", "traffic: must be a fraction such as 0.025, or a percentage"),
        ("margin: 5", "margin: must be less than or equal to 1"),
        ("metrics: [{name: m, guardrail: 10}]", "metrics[0].guardrail: must be a fraction up to 1"),
        ("metrics: [{name: m, guardrail: 200%}]", "metrics[0].guardrail: a metric cannot fall"),
        ("end: {ship: leader}", "end: give either after"),
        ("end: {after: 9d, at: 2030-01-01T00:00Z}", "end: give either after"),
        ("end: {at: 2030-01-01}", "end.at: needs a time and its zone"),
        ("end: {at: 14d}", "end.at: must be an ISO 8601 time"),
        ("end: {after: 9d, delete_after: 9d}", "end.delete_after: is only for experiments made"),
        ("traffic: nan", "traffic: must be a finite number"),
        ("layer: {name: l, from: 0.5, to: 0.5}", "layer: from must be less than to"),
        ("switch_every: 1h", "switch_every: needs unit: cluster"),
        ("unit: cluster", "policy: unit: cluster needs policy: fixed"),
    ],
    ids=lambda text: text[:40],
)
def test_an_error_names_its_place_and_cause(line, message):
    source, _, rest = errors(with_keys(line))[0].partition(" ")
    assert source == ("f.yaml:2:" if line == "unit: cluster" else "f.yaml:3:")
    assert rest.startswith(f"experiments.e.{message}")


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("trafic: 1", "traffic"),
        ("Status: paused", "status"),
        ("arms: [{name: a, lable: x}]", "label"),
        ("policy: {name: epsilon_greedy, epsilom: 0.2}", "epsilon"),
        ("layer: {name: l, form: 0}", "from"),
    ],
)
def test_a_typo_gets_the_nearest_key(line, meant):
    assert errors(with_keys(line))[0].endswith(f"did you mean '{meant}'?")


def test_the_published_schema_is_current_and_judges_like_the_service():
    schema = json.loads((ROOT / "docs/config.schema.json").read_text())
    assert schema == json.loads(subprocess.check_output([BANDITD, "schema"]))
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(yaml.safe_load((ROOT / "examples/banditd.yaml").read_text()))
    for line in ("trafic: 1", "policy: greedy", "window: soon", "arms: [{label: x}]"):
        assert not validator.is_valid(yaml.safe_load(with_keys(line)))


def test_all_errors_come_at_once_in_the_order_of_the_file():
    text = (
        HEAD + "    arms: [a]\n    arms: [b]\n  f:\n    arms: [a]\n    window: 1d\n    control: z\n"
    )
    assert errors(text) == [
        "f.yaml:2: experiments.e.window: is required",
        "f.yaml:4: experiments.e.arms: is given twice, first on line 3",
        "f.yaml:8: experiments.f.control: 'z' is not one of a",
    ]


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ("metrics: [m]", "metrics: [{name: m, source: server}]", "one reward can credit both"),
        ("layer: {name: l, to: 0.6}", "layer: {name: l, from: 0.5}", "overlaps the slice of 'x'"),
        ("layer: {name: l, to: 0.5}", "layer: {name: l, from: 0.5}, unit: session", "another unit"),
    ],
)
def test_experiments_must_agree(one, other, message):
    base = "arms: [a], window: 1d"
    (error,) = errors(f"experiments:\n x: {{{base}, {one}}}\n y: {{{base}, {other}}}")
    assert error.startswith("f.yaml:3: experiments.y.")
    assert message in error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"- a", "must be a mapping"),
        (b"a: !!str 12", "tags (!...) are not supported"),
        (b"experiments:\n\te: 1", "f.yaml:2: found character that cannot start any token (indent"),
        (b"experiments: {e: [", "did not find expected"),
        (b"a: 1\nb: Gr\xf6\xdfe", "f.yaml:2: is not UTF-8 text"),
        (b"[" * 100_000, " nest"),
        (b"a: &a [*a]", "nested more than 32 levels"),
        (b"a: &a {<<: *a}", "nested more than 32 levels"),
        (b"#" * (5 * 2**20 + 1), "over the limit of 5 MB"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_broken_file_gets_one_clear_error(content, message):
    (error,) = errors(content)
    assert message in error


def check(path):
    return subprocess.run([BANDITD, "check", path], capture_output=True, text=True, check=False)


def test_check_accepts_the_example():
    result = check(ROOT / "examples/banditd.yaml")
    assert (result.returncode, result.stderr) == (0, "")
    assert "checkout-button: thompson" in result.stdout


def test_check_fails_with_the_place_and_the_cause(tmp_path):
    path = tmp_path / "bad.yaml"
    assert check(path).stderr == f"{path}: cannot be read: No such file or directory\n"
    path.write_text(HEAD + "    arms: [a]\n")
    result = check(path)
    assert (result.returncode, result.stderr) == (
        1,
        f"{path}:2: experiments.e.window: is required\n",
    )
