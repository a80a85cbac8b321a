import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from banditd.traffic.crawlers import is_crawler

WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
DESKTOP = f"Mozilla/5.0 (X11; Linux x86_64) {WEBKIT} Chrome/131.0.0.0 Safari/537.36"
IPHONE = f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) {WEBKIT} Mobile/15E148"


def android(device):
    return f"Mozilla/5.0 (Linux; Android 15; {device}) {WEBKIT} Chrome/131.0 Mobile Safari/537.36"


@pytest.mark.parametrize(
    "agent",
    [
        f"{android('moto g power (2022)')} Chrome-Lighthouse",
        f"{DESKTOP} GTmetrix",
        f"{DESKTOP} PingdomTMS/2020.2",
        f"{DESKTOP} PTST/241202.1",
        f"{DESKTOP} DatadogSynthetics",
        "Datadog/Synthetics",
        f"{DESKTOP} CloudWatchSynthetics/arn",
        f"{DESKTOP} NewRelicSynthetics/1.0",
        f"{DESKTOP} RuxitSynthetic/1.0",
        f"{DESKTOP.replace('Chrome', 'HeadlessChrome')} Chrome-Lighthouse",
        "Pingdom.com_bot_version_1.4_(http://www.pingdom.com/)",
        "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)",
        f"Mozilla/5.0 {WEBKIT}; compatible; ChatGPT-User/1.0; +https://openai.com/bot",
        "facebookexternalhit/1.1",
        "Scrapy/2.11.2 (+https://scrapy.org)",
        "Mozilla/5.0 (compatible; NotYetListedBot/0.1)",
        "unheard-of-crawler/3 (+https://search.example/about)",
    ],
)
def test_crawlers_monitors_and_assistants_are_not_people(agent):
    assert is_crawler(agent.encode())


@pytest.mark.parametrize(
    "agent",
    [
        DESKTOP,
        # apps, some with the name of a crawler
        "ShopChatbot/2.1",
        "ShopChatbot/2.1 (+https://shop.example)",
        "Talbot/4.0 (iPhone; iOS 18.1; Scale/3.00)",
        "SpiderSolitaire/7 CFNetwork/1568.200.51 Darwin/24.1.0",
        "Fever/5.93 CFNetwork/1568.200.51 Darwin/24.1.0",
        "Goodreads/2.5 Dalvik/2.1.0 (Linux; U; Android 14)",
        # browsers that look like something on the list
        android("CPH2557 Build/AP3A.240617.008"),
        android("ViewSonic IFP6550"),
        f"{android('V2227A')} SogouMobileBrowser/5.28",
        f"{android('Pixel 9; wv')} MetaIAB Facebook",
        f"{IPHONE} Viber/23.1",
        "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0)",
        # headless browsers
        DESKTOP.replace("Chrome", "HeadlessChrome"),
        f"Mozilla/5.0 (Unknown; Linux x86_64) {WEBKIT} PhantomJS/2.1.1 Safari/538.1",
        "Playwright/1.49.0 (x64; debian 12) python/3.11",
        # back ends, and what stands in front of them
        *("curl/8.5.0", "Wget/1.21", "HTTPie/3.2", "PostmanRuntime/7.43", "k6/0.55"),
        *("python-httpx/0.28", "Python-urllib/3.11", "Python/3.11 aiohttp/3.11"),
        *("Go-http-client/1.1", "Java-http-client/17", "okhttp/4.12", "Apache-HttpClient/5.4"),
        *("node", "undici", "axios/1.7", "Deno/2.1", "Bun/1.1", "Dart/3.6 (dart:io)"),
        *("Ruby", "Faraday v2.12", "GuzzleHttp/7", "RestSharp/112", "libwww-perl/6.77"),
        "WordPress/6.7; https://shop.example",
        "Go-http-client/1.1 AppEngine-Google; (+http://code.google.com/appengine; appid: shop)",
        "SFDC-Callout/62.0",
        "Amazon CloudFront",
    ],
)
def test_browsers_apps_and_back_ends_are_people(agent):
    assert not is_crawler(agent.encode())


@pytest.mark.parametrize("tag", ["search-engine", "ai-crawler", "monitoring", "seo", "scanner"])
def test_nearly_all_of_the_lists_own_examples_are_found(tag):
    listed = [each for each in CRAWLER_USER_AGENTS_DATA if tag in each["tags"]]
    found = [is_crawler(agent.encode()) for each in listed for agent in each["instances"]]
    assert sum(found) > 0.95 * len(found) > 50
