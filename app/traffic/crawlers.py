"""Telling crawlers from people, by the list that the crawler-user-agents project keeps up.

Taking a person for a crawler is the worse mistake: a back end or an app would never be enrolled.
That list has everything which is not a browser, so this leaves out what people are behind.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from crawleruseragents import CRAWLER_USER_AGENTS_DATA

LONGEST_READ = 512

TAGS_OF_PEOPLE = {"http-library", "browser-automation"}
CRAWLERS_WITH_THOSE_TAGS = re.compile(r"(?i)crawl|scrapy|httrack|bot|agent|-user|inspector")
PEOPLE_WITH_OTHER_TAGS = re.compile(
    r"""AppEngine-Google | Google-Apps-Script | WordPress | SFDC-Callout | Indy\ Library | Synapse
    | Retool | Stape | Zapier | Make\\/ | Integromat  # back ends
    | AP3A | MetaIAB | Viber  # a build of Android, and the browsers inside two apps""",
    re.VERBOSE,
)
UNLISTED = "Synthetics", "CloudWatchSynthetics"  # the first is in Datadog's and Elastic's
# Many listed names are also those of apps: Fever, Goodreads, PayPal.
APP = re.compile(rb"CFNetwork/|Alamofire/|Dalvik/|okhttp/|; wv\)|[(;] ?iOS \d")
# How crawlers introduce themselves, which also tells those too new or too small to be listed.
INTRODUCTION = re.compile(rb"\+https?://|compatible; (?!MSIE)")
CRAWLER_NAME = re.compile(rb"(?i)(?:(?<!chat)bot|crawler|spider)\b")


def is_crawler(user_agent: bytes) -> bool:
    return _matches(user_agent[:LONGEST_READ])


@lru_cache(maxsize=4096)
def _matches(user_agent: bytes) -> bool:
    if INTRODUCTION.search(user_agent):
        return bool(CRAWLER_NAME.search(user_agent) or LISTED.search(user_agent))
    return bool(LISTED_WORD.search(user_agent)) and not APP.search(user_agent)


def _listed_patterns() -> Iterator[str]:
    yield from UNLISTED
    for crawler in CRAWLER_USER_AGENTS_DATA:
        pattern = crawler["pattern"].removeprefix("(^| )")
        if TAGS_OF_PEOPLE.isdisjoint(crawler.get("tags", ())):
            if not PEOPLE_WITH_OTHER_TAGS.match(pattern):
                yield pattern
        elif CRAWLERS_WITH_THOSE_TAGS.search(pattern):
            yield pattern


def _any_of(patterns: Iterable[str], levels: int = 2) -> str:
    """Grouped by their first letters, so that a search tries dozens at a word and not all."""
    groups, others = defaultdict(list), []
    for pattern in patterns:
        if levels and re.match(r"\w[^?*+{]", pattern) and "|" not in pattern:
            groups[pattern[0]].append(pattern[1:])
        else:
            others.append(pattern)
    grouped = (first + _any_of(rests, levels - 1) for first, rests in groups.items())
    return f"(?:{'|'.join([*grouped, *others])})"


# Only from the start of a word: Sonic is a crawler, but ViewSonic makes tablets.
LISTED = re.compile(rf"(?<![A-Za-z0-9]){_any_of(_listed_patterns())}".encode())
# And to its end, or nearly: PingdomTMS is a monitor, but SogouMobileBrowser is a browser.
LISTED_WORD = re.compile(LISTED.pattern + rb"(?:(?<![A-Za-z])|(?![A-Za-z])|Bot|[A-Z]{2})")
