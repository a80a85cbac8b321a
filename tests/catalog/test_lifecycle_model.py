"""Random config changes, visits, rewards and erasures, against a model of what must be counted."""

import itertools
from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from harness.builders import REVENUE, experiment, users

EXPERIMENTS = None
USERS = st.sampled_from(users(6))
NAMES = (f"e{number}" for number in itertools.count())


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        self.service, self.name = service, next(NAMES)
        self.start_clean()
        self.configure(["b"], "thompson", "running", 1, False)

    def start_clean(self):
        self.arm_of, self.events = {}, set()
        self.units, self.conversions, self.revenue = Counter(), Counter(), Counter()

    @rule(
        others=st.lists(st.sampled_from("bcd"), unique=True),
        policy=st.sampled_from(["thompson", "ucb1", "softmax", "epsilon_greedy", "fixed"]),
        status=st.sampled_from(["running"] * 4 + ["closed", "paused"]),
        traffic=st.sampled_from([1, 1, 1, 0]),
        shipped=st.sampled_from([False] * 4 + [True]),
    )
    def configure(self, others, policy, status, traffic, shipped):
        self.config = experiment(
            arms=[*others, "a"],
            control="a",
            metrics=["click", REVENUE],
            policy=policy,
            status=status,
            traffic=traffic,
            winner=[*others, "a"][0] if shipped else None,
        )
        self.service.put_config({self.name: self.config}).raise_for_status()

    @rule(delete=st.sampled_from([False] * 5 + [True]))
    def archive_and_list_again(self, delete):
        self.service.put_config({}).raise_for_status()
        if delete:
            self.service.admin("DELETE", f"/experiments/{self.name}").raise_for_status()
            self.start_clean()
        self.service.put_config({self.name: self.config}).raise_for_status()

    @rule(visitors=st.lists(USERS, min_size=1, unique=True))
    def assign(self, visitors):
        for user, answer in self.service.assign_all(self.name, visitors).items():
            if answer["status"] == "new":
                assert self.expected(user) is None
                assert answer["arm"] in self.config["arms"]
                self.arm_of[user] = answer["arm"]
                self.units[answer["arm"]] += 1
            else:
                assert (answer["status"], answer["arm"]) == self.expected(user)

    def expected(self, user):
        config, arm = self.config, self.arm_of.get(user)
        if config["status"] == "paused":
            return "paused", "a"
        if config["winner"]:
            return "winner", config["winner"]
        if arm:
            return ("returning", arm) if arm in config["arms"] else ("retired", "a")
        return ("excluded", "a") if config["status"] == "closed" or not config["traffic"] else None

    @rule(user=USERS, order=st.sampled_from([None, 1, 2]))
    def reward(self, user, order):
        fields = {"metric": "revenue", "value": order, "event_id": order} if order else {}
        status = self.service.reward(self.name, user, **fields)["status"]
        if user not in self.arm_of:
            assert status == "unassigned"
        elif (user, order) in self.events:
            assert status == "duplicate"
        else:
            assert status == "recorded"
            self.events.add((user, order))
            (self.revenue if order else self.conversions)[self.arm_of[user]] += order or 1

    @rule(user=USERS)
    def forget(self, user):
        erased = self.service.admin("POST", "/forget", json={"user_id": user}).json()["experiments"]
        assert (self.name in erased) == (self.arm_of.pop(user, None) is not None)
        self.events = {event for event in self.events if event[0] != user}

    @invariant()
    def nothing_is_lost_or_counted_twice(self):
        arms = self.service.report(self.name)["arms"]
        assert Counter({arm["name"]: arm["units"] for arm in arms}) == self.units
        assert Counter({arm["name"]: arm["conversions"] for arm in arms}) == self.conversions
        assert Counter(self.service.arms(self.name, "total", metric="revenue")) == self.revenue


def test_nothing_is_lost_or_counted_twice(service):
    run_state_machine_as_test(
        lambda: Lifecycle(service), settings=settings(max_examples=25, stateful_step_count=30)
    )
