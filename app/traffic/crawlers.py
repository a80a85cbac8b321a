"""Telling crawlers from people. HTTP libraries are people's back ends, so they are not crawlers."""

import re
from functools import lru_cache

LONGEST_READ = 512

CRAWLER = re.compile(
    rb"""(?<!cu)bot[/;]  # Googlebot/2.1, PetalBot; but Cubot makes phones
    | (?:google|bing|duckduck|qwant|slack|store|telegram|yandex)bot | adsbot
    | crawler | spider | slurp
    | compatible;\ yandex | mediapartners-google | google-inspectiontool | googleother
    | (?:bing|microsoft)preview | facebookexternalhit | meta-externalagent | ia_archiver | yeti/""",
    re.VERBOSE,
)


def is_crawler(user_agent: bytes) -> bool:
    return _matches(user_agent[:LONGEST_READ])


@lru_cache(maxsize=4096)
def _matches(user_agent: bytes) -> bool:
    return CRAWLER.search(user_agent.lower()) is not None
