import numpy as np
import pytest

from banditd.worker.publishing import MOST_REVIEWS_AT_ONCE
from harness.builders import experiment, users, visit
from harness.servers import eventually

RATES = {"a": 0.02, "b": 0.08, "c": 0.03}
EXPERIMENTS = {
    f"{name}.{estimator}": experiment(
        arms=list(RATES), policy={"name": name, "estimator": estimator}
    )
    for name in ("thompson", "epsilon_greedy", "softmax", "ucb1")
    for estimator in ("adjusted", "beta")
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_traffic_moves_to_the_better_arm(service, name):
    rng = np.random.default_rng(1)
    answers = service.assign_all(name, users(12_000))
    service.reward_all(name, [u for u, a in answers.items() if rng.random() < RATES[a["arm"]]])
    eventually(lambda: service.arms(name, "weight")["b"] > 0.7)

    later = service.assign_all(name, users(1000, "later")).values()
    assert sum(answer["arm"] == "b" for answer in later) > 650
    best = next(arm for arm in service.report(name)["arms"] if arm["name"] == "b")
    assert best["probability_best"] > 0.99
    assert best["rate"] == pytest.approx(0.08, abs=0.02)


def test_more_busy_experiments_than_one_round_reviews_all_move_their_weights(serve):
    names = [f"e{number}" for number in range(3 * MOST_REVIEWS_AT_ONCE)]
    service = serve(dict.fromkeys(names, experiment(policy={"name": "thompson", "goal": "earn"})))
    for name in names:
        visit(service, name, users(100), {"a": 0, "b": 0.9})

    def all_have_moved():
        service.batch("/assign", [{"experiment": name, "user_id": "u1"} for name in names])
        return all(service.arms(name, "weight")["b"] > 0.9 for name in names)

    eventually(all_have_moved)
