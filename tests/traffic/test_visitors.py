"""Logins, crawlers and origins."""

import pytest

from banditd.errors import StartupError
from banditd.server.settings import read_settings
from harness.builders import REVENUE, experiment, users

EXPERIMENTS = {name: experiment(metrics=["click", REVENUE]) for name in ("login", "both", "e")}
SHOP = "https://shop.example"
GOOGLE = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def test_a_visitor_who_logs_in_keeps_their_arm_and_counts_once(service):
    anonymous = service.assign_all("login", users(30, "anon"))
    for visitor, first in anonymous.items():
        account, returning = f"account-{visitor}", first | {"status": "returning"}
        assert service.assign("login", account, previous_id=visitor) == returning
        assert service.assign("login", account) == service.assign("login", visitor) == returning
        paid = service.reward(None, account, metric="revenue", value=2, event_id="order")
        assert paid == {"status": "recorded", "arms": {"login": first["arm"]}}
        assert [service.reward("login", each)["status"] for each in (visitor, account)] == [
            "recorded",
            "duplicate",
        ]
    report = service.report("login", metric="revenue")
    assert (report["units"], sum(arm["total"] for arm in report["arms"])) == (30, 60)
    assert report["checks"]["unassigned_rewards"] == 0
    assert service.admin("GET", "/experiments/login/units").text.count("\n") == 31


def test_an_enrolled_account_wins_and_a_reward_can_link_too(service):
    own = service.assign_all("both", ["account", "anon", "other-anon"])
    assert (
        service.assign("both", "account", previous_id="anon")["assignment_id"]
        == own["account"]["assignment_id"]
    )
    assert service.assign("both", "fresh", previous_id="never-seen")["status"] == "new"
    assert service.assign("both", "self", previous_id="self")["status"] == "new"
    assert service.reward("both", "signed-up", previous_id="other-anon")["status"] == "recorded"


@pytest.mark.parametrize("change", [{"status": "paused"}, {"winner": "b"}])
def test_a_login_counts_while_everyone_sees_one_arm(service, change):
    (name,) = change
    service.edit("PUT", name, experiment()).raise_for_status()
    first = service.assign(name, "visitor")
    service.edit("PATCH", name, change).raise_for_status()
    assert service.assign(name, "account", previous_id="visitor")["assignment_id"] is None
    assert service.reward(name, "account") == {"status": "recorded", "arms": {name: first["arm"]}}


@pytest.mark.parametrize(
    "agent",
    [
        GOOGLE,
        "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
        "Mozilla/5.0 (compatible; YandexImages/3.0; +http://yandex.com/bots)",
        "Mozilla/5.0 (compatible; Baiduspider/2.0; +http://www.baidu.com/search/spider.html)",
        "DuckDuckBot/1.1; (+http://duckduckgo.com/duckduckbot.html)",
        "Googlebot-Image/1.0",
        "Mozilla/5.0 (X11; Linux x86_64; Storebot-Google/1.0) Chrome/79",
    ],
)
def test_a_crawler_sees_the_control_and_is_not_counted(service, shared_store, agent):
    before = shared_store.contents()
    body = {"experiment": "e", "user_id": "crawler"}
    by_header = service.http.post("/assign", json=body, headers={"user-agent": agent}).json()
    assert by_header == service.assign("e", "crawler", user_agent=agent)
    assert (by_header["arm"], by_header["status"]) == ("a", "excluded")
    assert shared_store.contents() == before


@pytest.mark.parametrize(
    "agent",
    [
        "curl/8.5.0",
        "python-requests/2.32",
        "node-fetch/1.0 (+https://github.com/bitinn/node-fetch)",
        "Mozilla/5.0 (Linux; Android 10; CUBOT X30) AppleWebKit/537.36 Chrome/120.0 Mobile",
        "Mozilla/5.0 (Linux; Android 9; Cubot; KingKong) AppleWebKit/537.36",
        "Mozilla/5.0 (Linux; Android 9; POWER BOT Build/PPR1) AppleWebKit/537.36",
        "Mozilla/5.0 (Linux; Android 13) Chrome/120.0 YandexSearch/23.1 DuckDuckGo/5",
    ],
)
def test_libraries_and_phones_are_not_crawlers(service, agent):
    assert service.assign("e", agent, user_agent=agent)["status"] == "new"


def test_only_listed_origins_and_our_own_may_call(serve):
    service = serve(
        EXPERIMENTS, environment={"BANDITD_CORS_ORIGINS": "HTTPS://Shop.example:443/, http://b"}
    )

    def call(method="POST", **headers):
        return service.http.request(
            method, "/assign", json={"experiment": "e", "user_id": "u"}, headers=headers
        )

    for origin in ("https://shop.example.evil.example", "null"):
        refused = call(origin=origin)
        assert (refused.status_code, "access-control-allow-origin" in refused.headers) == (
            403,
            False,
        )
        assert "BANDITD_CORS_ORIGINS" in refused.json()["detail"]
    assert service.report("e")["units"] == 0
    assert call(origin=SHOP).headers["access-control-allow-origin"] == SHOP
    assert "authorization" in call("OPTIONS", origin=SHOP).headers["access-control-allow-headers"]
    assert call(origin=service.url).status_code == 200
    assert call(origin="null", **{"sec-fetch-site": "same-origin"}).status_code == 200
    assert (
        service.http.post("/assign", headers={"origin": SHOP}).headers[
            "access-control-allow-origin"
        ]
        == SHOP
    )


def test_an_origin_that_could_never_match_is_refused_at_start(monkeypatch):
    monkeypatch.setenv("BANDITD_CORS_ORIGINS", "shop.example")
    with pytest.raises(StartupError, match="BANDITD_CORS_ORIGINS must be"):
        read_settings()
