from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, chisquare

from banditd.traffic.hashing import (
    STORAGE_BYTES,
    Split,
    digest_of,
    layer_position,
    traffic_position,
)
from harness.builders import users

ALPHA = 0.001
TENTHS = Split("0123456789", [0.1] * 10)


# The digests are from sha256sum. If these change, enrolled units are lost.
@pytest.mark.parametrize(
    ("experiment", "unit_id", "digest", "tenth", "traffic"),
    [
        (
            "checkout-button",
            "u1",
            "39e5cb55431872b442725599ec8136d7bff9a70769df6336fd8df1b57900982d",
            2,
            0.259557,
        ),
        (
            "checkout-button",
            "42",
            "288d39565812faceb3059de15071bbd33d5c2ed7a6cf1483ef3bb20bcff0c21a",
            1,
            0.699304,
        ),
        (
            "product-page",
            "zoë:🙂",
            "a868e087984b752a71b631cc38b27ebe9d07f4a39b733daf8e4932ee175e0ee2",
            6,
            0.444186,
        ),
    ],
)
def test_fixed_vectors_pin_the_hash(experiment, unit_id, digest, tenth, traffic):
    computed = digest_of(experiment, unit_id)
    assert computed.hex() == digest
    assert TENTHS.arm_for(computed) == tenth
    assert traffic_position(computed) == pytest.approx(traffic, abs=1e-6)
    assert computed[STORAGE_BYTES].hex() == digest[32:48]


def test_a_fixed_vector_pins_the_layer_hash():
    assert layer_position("product", "u1") == pytest.approx(0.172321, abs=1e-6)


def test_arms_are_drawn_by_their_weights():
    weights = [0.05, 0.7, 0.25]
    split = Split("abc", weights)
    drawn = Counter(split.arm_for(digest_of("e", user)) for user in users(50_000))
    assert chisquare([drawn[arm] for arm in range(3)], [w * 50_000 for w in weights]).pvalue > ALPHA


def independent(pairs):
    counts = Counter(pairs)
    return chi2_contingency([[counts[x, y] for y in range(10)] for x in range(10)]).pvalue > ALPHA


@pytest.mark.parametrize(
    ("one", "other"), [("test", "test2"), ("exp-1", "exp-2"), ("a", "A"), ("e1", "e11")]
)
def test_arms_are_independent_between_experiments_with_similar_names(one, other):
    assert independent(
        (TENTHS.arm_for(digest_of(one, str(user))), TENTHS.arm_for(digest_of(other, str(user))))
        for user in range(30_000)
    )


def test_the_arm_is_independent_of_traffic_and_layer():
    digests = {user: digest_of("e", user) for user in users(30_000)}
    assert independent((TENTHS.arm_for(d), int(10 * traffic_position(d))) for d in digests.values())
    assert independent(
        (TENTHS.arm_for(d), int(10 * layer_position("e", user))) for user, d in digests.items()
    )


@given(
    st.lists(st.sampled_from([0, 1e-12, 1, 3]), min_size=1, max_size=8).filter(any),
    st.binary(min_size=32, max_size=32) | st.sampled_from([b"\0" * 32, b"\xff" * 32]),
)
def test_an_arm_without_weight_is_never_drawn_and_order_does_not_matter(amounts, digest):
    names, weights = list("abcdefgh"[: len(amounts)]), [a / sum(amounts) for a in amounts]
    arm = Split(names, weights).arm_for(digest)
    assert weights[arm] > 0
    assert names[::-1][Split(names[::-1], weights[::-1]).arm_for(digest)] == names[arm]
    assert 0 <= traffic_position(digest) < 1
