"""From bytes to a model: one experiment's body, typos, look-alike characters and aliases."""

import json
import tracemalloc
from typing import Literal

import pytest
from pydantic import JsonValue

from banditd.config.errors import ConfigError
from banditd.config.fields import Section
from banditd.config.loading import parse_config, parse_experiment
from banditd.policies import Config, Experiment

VALID = """\
experiments:
  e:
    window: 1d
    arms:
      - a
      - {name: b, label: Green, payload: {columns: 3}}
    segments: [new, old]
    description: Two arms
    status: running
"""


def parse(text):
    return parse_config(text.encode(), "f", Config).config.experiments


def errors(text, parser=parse_config, model=Config):
    with pytest.raises(ConfigError) as caught:
        parser(text.encode(), "f", model)
    return caught.value.lines


def test_one_experiment_reads_as_it_does_in_a_config():
    body = {"window": "1d", "unit": "Session", "arms": ["007", {"name": "b", "payload": [1, "2"]}]}
    as_yaml = b"window: 1d\nunit: Session\narms: [007, {name: b, payload: [1, '2']}]"
    expected = parse(json.dumps({"experiments": {"e": body}}))["e"]
    assert (expected.unit, expected.arms[1].payload) == ("session", [1, "2"])
    for content in (json.dumps(body).encode(), as_yaml):
        assert parse_experiment(content, "e", Experiment).config == expected


def test_one_experiment_has_errors_with_lines_from_its_own_keys():
    assert errors("window: 1d\narms: [a]\ntrafic: 1", parse_experiment, Experiment) == [
        "f:3: trafic: is not a known key; did you mean 'traffic'?"
    ]
    assert "is empty" in errors("# nothing", parse_experiment, Experiment)[0]
    loaded = parse_experiment(b"arms: [a]\nwindow: 1d", "e", Experiment)
    with pytest.raises(ConfigError, match=r"^e:2: window: is fixed$"):
        loaded.refuse([(("window",), "is fixed")])


class Step(Section):
    pace: Literal["slow", "fast"] = "slow"
    extra: JsonValue = None


class Rollout(Section):
    steps: dict[str, list[Step]]


class WithRollout(Experiment):
    rollout: Rollout | None = None


def test_a_new_section_needs_only_its_model():
    body = "window: 1d\narms: [a]\nrollout:\n  steps:\n    Policy:\n      - {%s}"
    found = parse_experiment((body % "pace: FAST, extra: [1, FAST]").encode(), "f", WithRollout)
    assert found.config.rollout.steps == {"Policy": [Step(pace="fast", extra=[1, "FAST"])]}
    assert errors(body % "pase: fast", parse_experiment, WithRollout) == [
        "f:6: rollout.steps.Policy[0].pase: is not a known key; did you mean 'pace'?"
    ]


@pytest.mark.parametrize(
    ("plain", "pasted", "line", "character"),
    [
        ("window: 1d", "window:\xa01d", 3, "U+00A0 (no-break space)"),
        ("description: Two", "description:\xa0Two", 8, "U+00A0"),
        ("status: running", "status:\xa0running", 9, "U+00A0"),
        ("status: running", "status: running\xa0", 9, "U+00A0"),
        ("    status", "\xa0\xa0\xa0\xa0status", 9, "U+00A0"),
        ("    segments", "\xa0 \xa0 segments", 7, "U+00A0"),
        ("    window", "\u3000\u3000window", 3, "U+3000"),
        ("arms:", "arms:\xa0", 4, "U+00A0"),
        ("- a", "-\xa0a", 5, "U+00A0"),
        ("- a", "\u2013 a", 5, "U+2013 (en dash)"),
        ("name: b", "name:\xa0b", 6, "U+00A0"),
        ("columns: 3", "columns:\u202f3", 6, "U+202F"),
        ("new, old", "new,\xa0old", 7, "U+00A0"),
        ("new, old", "new\uff0cold", 7, "U+FF0C"),
        ("new, old", "\u201cnew\u201d, old", 7, "U+201C"),
        ("Two arms", "\u201cTwo: arms\u201d", 8, "U+201C"),
        ("Two arms", "Two\u2028arms", 8, "U+2028"),
        ("segments:", "segments\uff1a", 7, "U+FF1A (fullwidth colon)"),
        ("segments", "segments\u200b", 7, "U+200B (zero width space)"),
        ("status", "st\u0430tus", 9, "U+0430 (cyrillic small letter a)"),
        ("  e:", "  e\u200b:", 2, "U+200B"),
    ],
    ids=ascii,
)
def test_a_look_alike_is_named_on_its_own_line(plain, pasted, line, character):
    (error,) = errors(VALID.replace(plain, pasted))
    assert error.startswith(f"f:{line}: ")
    assert character in error


def test_the_same_characters_are_welcome_in_text_and_not_blamed_for_other_mistakes():
    text = "Prix\xa0:\xa010\u202f\u20ac \u2013 \u201cok\u201d\uff1a\u200b"
    config = VALID.replace("Two arms", text).replace("Green", text)
    found = parse(config)["e"]
    assert found.description == found.arms[1].label == text
    (error,) = errors(config.replace("    status", "   status"))
    assert error.startswith("f:9: did not find expected key")


def doubling(levels, first="[x, x, x, x, x, x, x, x, x]"):
    rest = (f"&l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, levels))
    return f"[&l0 {first}, {', '.join(rest)}]"


def with_payload(payload):
    return f"experiments: {{e: {{window: 1d, arms: [{{name: a, payload: {payload}}}]}}}}"


def sharing(experiment, count):
    others = "".join(f"  e{n}: *e\n" for n in range(1, count))
    return f"experiments:\n  e0: &e {experiment}\n{others}"


TYPOS = "{name: a, " + ", ".join(f"k{n}: 1" for n in range(900)) + "}"
BOMBS = {
    "classic": (with_payload(doubling(9)), "limit of 2,000,000 values"),
    "of empty lists": (with_payload(doubling(12, "[]")), "limit of 2,000,000 values"),
    "of one long text": (with_payload(f"[&s {'x' * 50_000}{', *s' * 100_000}]"), "limit of 32 MB"),
    "of merges": (
        "a0: &a0 {k: v}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(14)),
        "limit of 2,000,000 values",
    ),
    "just under the count": (with_payload(doubling(6)), "payload: is over the limit of 16 KB"),
    "just under the size": (
        with_payload(f"[&s {'x' * 50_000}{', *s' * 600}]"),
        "payload: is over the limit of 16 KB",
    ),
    "of typos": (sharing(f"{{window: 1d, arms: [&a {TYPOS}{', *a' * 99}]}}", 10), "not a known"),
    "of bad names": (sharing(f"{{window: 1d, arms: [{'a b, ' * 100}]}}", 1_000), "a name is"),
    "of one long list": (with_payload(f"[&s x{', *s' * 100_000}]"), "over 10,000 entries"),
    "of experiments": (sharing("{window: 1d, arms: [a]}", 5_000), "limit of 1,000 entries"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_an_alias_bomb_is_refused_without_being_expanded(kind):
    text, cause = BOMBS[kind]
    tracemalloc.start()
    try:
        found = errors(text)
        _, most_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cause in "".join(found[:2])
    assert len(found) <= 101
    assert most_bytes < 10_000_000


def test_aliases_can_fill_a_config_to_its_limits():
    arms = [{"name": f"arm-{n}", "label": f"Arm {n}", "payload": {"n": n}} for n in range(100)]
    found = parse(sharing(json.dumps({"window": "1d", "arms": arms}), 1_000))
    assert (len(found), found["e999"].arms[99].payload) == (1_000, {"n": 99})
    arms = [{"name": name, "payload": name * 16_000} for name in "ab"]
    found = parse(sharing(json.dumps({"window": "1d", "arms": arms}), 1_000))
    assert found["e999"].arms[1].payload == "b" * 16_000
