"""Random visits in a real browser, against a ledger of what each person saw and did.

MODEL_SEEDS=100-300 runs other seeds. The ledger allows for the cases that docs/browser.md lists as
not knowable, and for no others.
"""

import os
import random
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from .network import FAULTS, refuse_writes

FIRST, LAST = map(int, os.environ.get("MODEL_SEEDS", "1-3").split("-"))
STEPS, TIMEOUT, DELAY = 35, 90, 0.15
ID_FIELDS = {"button": "user_id", "banner": "user_id", "visit": "session_id"}
BY_USER = "button", "banner"
NOTHING = "no arm"
ASK_AND_LEAVE = """name => {
    const [send, never] = [fetch, new Promise(() => {})];
    window.setInterval = () => 0; // neither the answer nor the timeout comes first
    window.fetch = (...call) => send(...call).finally(() => never);
    banditd.assign(name, 'x');
    setTimeout(() => document.links[0].click(), 20);
}"""


@dataclass
class Unit:
    """One person, or one session, in one experiment. Every purchase is another power of 2."""

    shown: list = field(default_factory=list)
    paid: int = 0
    paid_before: int = 0  # under a minute before entering, so it counts if it is delivered after
    left_unanswered: int = 0
    came_back: bool = False  # as an account, to a browser that knows nothing of it


class Visits:
    """People take turns at one browser."""

    def __init__(self, seed, tab, network, store):
        self.seed, self.random, self.network, self.store = seed, random.Random(seed), network, store
        self.tabs = [tab.open(timeout=TIMEOUT)]
        self.ledger = defaultdict(Unit)  # by experiment and id
        self.account, self.accounts, self.purchases = None, [], 0
        self.excluded = set()  # where the control is remembered, though it is not their arm

    def step(self):
        weights = {
            self.see: 9, self.buy: 4, self.buy_and_leave: 2, self.next_page: 3, self.new_tab: 1,
            self.leave_unanswered: 1, self.login: 2, self.login_on_next_page: 1, self.logout: 1.5,
            self.see_across_a_login: 1, self.come_back: 0.5, self.end_session: 0.5,
            self.change_network: 4, self.change_redis: 1.5, self.login_and_pay_by_webhook: 2,
        }  # fmt: skip
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.tab = self.random.choice(self.tabs)
        print(action.__name__, action() or "")

    def unit(self, name):
        if ID_FIELDS[name] == "session_id":
            return self.ledger[name, self.tab.cookie("banditd_session")]
        return self.ledger[name, self.account or self.tab.cookie()]

    def note(self, answer):
        shown = self.unit(answer["experiment"]).shown
        place = answer["experiment"], self.tab.cookie()
        stays_out = answer["status"] == "remembered" and place in self.excluded
        if answer["status"] == "excluded":
            self.excluded.add(place)
        is_out = stays_out or answer["status"] in ("default", "excluded")
        shown.append(NOTHING if is_out else answer["arm"])

    def see(self):
        names = self.random.choices(list(ID_FIELDS), k=self.random.randint(1, 2))
        answers = self.tab.run("ns => Promise.all(ns.map(n => banditd.assign(n, 'x')))", names)
        for answer in answers:
            self.note(answer)
        return [(answer["experiment"], answer["arm"], answer["status"]) for answer in answers]

    def leave_unanswered(self):
        name = self.random.choice(list(ID_FIELDS))
        with self.tab.page.expect_navigation():
            self.tab.run(ASK_AND_LEAVE, name)
        self.unit(name).left_unanswered += 1
        self.next_page()
        return name

    def pay(self, how, experiments=ID_FIELDS):
        value, self.purchases = 2**self.purchases, self.purchases + 1
        how(value)
        for unit in map(self.unit, experiments):
            if unit.shown:
                unit.paid += value
            else:
                unit.paid_before += value
        return value

    def buy(self):
        return self.pay(self.tab.buy)

    def buy_and_leave(self):
        value = self.pay(self.tab.buy_and_leave)
        self.next_page()
        return value

    def login_and_pay_by_webhook(self):
        """It knows only the account, so it comes once the browser's calls have got through."""
        if not self.account:
            self.login()
        self.recover()
        order = {"user_id": self.account, "metric": "revenue", "event_id": self.purchases}
        return self.pay(lambda v: self.network.service.reward(None, value=v, **order), BY_USER)

    def next_page(self, **options):
        self.tab.open(timeout=TIMEOUT, **options)

    def new_tab(self):
        if len(self.tabs) == 2:
            self.tabs.pop().page.close()
        self.tab = self.tabs[0]
        self.tabs.append(self.tab.another().open(timeout=TIMEOUT))

    def become(self, account, how):
        """The account takes over what the visitor saw, where it has seen nothing itself."""
        returning, visitor = account in self.accounts, None if self.account else self.tab.cookie()
        result = how(account)
        self.account = account
        self.accounts.append(account)
        for name in BY_USER:
            own, anonymous = self.ledger[name, account], self.ledger[name, visitor]
            own.came_back = returning and bool(own.shown or own.left_unanswered)
            if not own.came_back:
                anonymous.paid_before += own.paid_before
                self.ledger[name, account] = self.ledger.pop((name, visitor))
        return result

    def new_account(self):
        return f"account-{self.seed}-{len(self.accounts)}"

    def login(self):
        self.become(self.new_account(), self.tab.login)

    def login_on_next_page(self):
        self.become(self.new_account(), lambda account: self.next_page(userId=account))

    def see_across_a_login(self):
        if self.account:
            self.logout()
        script = """account => Promise.all([
            banditd.assign('button', 'x'), banditd.login(account), banditd.assign('button', 'x'),
        ])"""
        first, _, second = self.become(self.new_account(), lambda id: self.tab.run(script, id))
        self.note(first)
        self.note(second)
        return first, second

    def come_back(self):
        if self.accounts:
            self.logout()
            self.recover()
            self.become(self.random.choice(self.accounts), self.tab.login)
        return self.account

    def logout(self):
        self.tab.run("banditd.logout()")
        self.account = None

    def end_session(self):
        self.tab.page.context.clear_cookies(name="banditd_session")

    def change_network(self):
        fault = self.random.choice([*FAULTS, *[None] * 4])
        only = self.random.choice(["", "", "", "assign", "withdraw", "reward"])
        self.network.fail(fault, only, DELAY)
        return fault, only

    def change_redis(self):
        refuse = self.random.random() < 0.5
        refuse_writes(self.store, self.network.service, refuse)
        return refuse

    def recover(self):
        self.network.heal()
        refuse_writes(self.store, self.network.service, False)
        self.tab.flush()
        self.tab.flush()  # a replay may have led to a withdrawal
        self.network.heal()


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_the_reports_agree_with_the_ledger(seed, tab, network, service, shared_store, counts):
    before = {name: totals_in_report(service, name) for name in ID_FIELDS}
    visits = Visits(seed, tab, network, shared_store)
    try:
        for _ in range(STEPS):
            visits.step()
    finally:
        visits.recover()

    for name, id_field in ID_FIELDS.items():
        stored = counts.by_id(name)
        for arm, (units, total) in totals_in_report(service, name).items():
            paid = [value for own, value in stored.values() if own == arm]
            assert (units - before[name][arm][0], total - before[name][arm][1]) == (
                len(paid),
                sum(paid),
            )

        ledger = {id: unit for (own, id), unit in visits.ledger.items() if own == name and id}
        for id, unit in ledger.items():
            found = service.assign(name, **{id_field: id}, enroll=False)["assignment_id"]
            check(unit, stored.pop(found) if found else None, (name, id, unit))
        assert len(stored) <= sum(unit.left_unanswered for unit in ledger.values()), name


def totals_in_report(service, name):
    arms = service.report(name, metric="revenue")["arms"]
    return {arm["name"]: (arm["units"], arm["total"]) for arm in arms}


def check(unit, counted, where):
    if not unit.shown:
        assert counted is None or unit.left_unanswered, where
    elif unit.shown[0] == NOTHING:
        assert (set(unit.shown), counted) == ({NOTHING}, None), where
    elif unit.came_back and NOTHING in unit.shown and counted is None:
        pass  # withdrawn, since it had entered only moments before
    else:
        assert counted, where
        arm, paid = counted
        assert set(unit.shown) - ({NOTHING} if unit.came_back else set()) == {arm}, where
        assert int(paid) & ~unit.paid_before == unit.paid, where
