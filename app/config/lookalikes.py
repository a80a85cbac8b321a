"""Characters from web pages, chats and word processors that look like YAML's own, or like nothing.

They are welcome in labels and payloads, so they are named only where they break a config.
"""

import re
import unicodedata

SPACES = r"\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
INVISIBLE = r"\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
LINE_BREAKS = r"\x85\u2028\u2029"
DASHES = r"\u2010-\u2015\u2022\u2212"  # and the bullet that a list's dash is turned into
QUOTES = r"\u2018-\u201f"
WIDE_PUNCTUATION = r"\uff03\uff0c\uff0d\uff1a\uff3b\uff3d\uff5b\uff5d"

# At the start of a line or of an item in brackets, or right after its key or the key's colon.
IN_SYNTAX = re.compile(
    rf"(?:^|[\[{{,])[ -]*+(?:[\w.<\"'-]++:?)?([{SPACES}{INVISIBLE}{DASHES}{WIDE_PUNCTUATION}])"
    rf"|([{LINE_BREAKS}])"
    rf"|[:\[{{,] *+([{QUOTES}])[^{QUOTES}]*: ",  # curly quotes protect no colon
    re.ASCII,
)
# In a key without quotes, these leave valid YAML that means something else.
IN_KEY = re.compile(rf"(?:^|:)([{SPACES}{INVISIBLE}])")
NOT_ASCII = re.compile(r"([^\x00-\x7f])")


def find(pattern: re.Pattern[str], text: str) -> str | None:
    """The cause, if the text has such a character."""
    if text.isascii() or not (match := pattern.search(text)):
        return None
    char = match[match.lastindex or 0]
    name = unicodedata.name(char, "line break").lower()
    if re.match(f"[{SPACES}]", char):
        fix = "type a plain space in its place"
    elif re.match(f"[{INVISIBLE}{LINE_BREAKS}]", char):
        fix = "it is invisible, so type that part of the line again"
    else:
        fix = "only plain ASCII works here"
    return f"has the character U+{ord(char):04X} ({name}); {fix}"
