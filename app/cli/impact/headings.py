"""What a column of a results file holds, going by the names that teams and tools give it."""

import re
from collections.abc import Sequence

from ...errors import quoted
from ..tables.table import TableError, folded, words

_ARM = "(variation|variant|arm|treatment|cell|recipe|bucket|challenger)"
_CONTROL = "(control|baseline|original|ctrl|a)"
_VARIANT = "(variation|variant|treatment|treated|test|challenger|arm|b)"
_USERS = "(users|visitors|units|n|sessions|sample size|samples|impressions|participants|trials)"
_CONVERSIONS = "(conversions?|conv|converted|converters|successes|orders|clicks|purchases)"
_EFFECT = "(effect|lift|uplift|estimate|delta|diff|difference|change|improvement|impact)"
_ABOUT = f"({_EFFECT}|ci|conf|confidence|credible|int|interval|bound|limit|rel|relative|pct|\\d+)"
_SHIPPED = "(ship|shipped|launch|launched|released|rolled out|roll ?out|deployed|implemented)"


def _pair(one: str, other: str) -> str:
    return f"{one} {other}|{other} {one}"


# Each pattern is for a heading's words. Of several for one role, the first that matches wins.
PATTERNS = {
    "experiment": [
        "experiment",
        "(experiment|exp|test|ab test|a b test) (name|title)|test|ab test|a b test",
        "(experiment|exp|test) (id|key)",
        "name|title",
        "campaign( name)?",
    ],
    "arm": [
        f"{_ARM}( name)?",
        f"{_ARM} (id|key)|(test|experiment) (group|arm|cell|variant|branch)",
    ],
    "metric": ["metric", "(primary|goal) metric|metric name|kpi", "metric id"],
    "better": [
        "better",
        "better (when|if|is|direction)|(desired|good|goal|metric|preferred|winning) direction",
    ],
    "lower_is_better": ["(is )?(lower|less|smaller) (is )?better|(is )?inverse"],
    "higher_is_better": ["(is )?(higher|more|bigger|greater) (is )?better"],
    "shipped": [
        "shipped",
        f"((is|was|has|did|we|it|been) )*{_SHIPPED}( (it|flag|y n|yes no|to|in|prod|production))*",
        "(ship|shipped|rollout) date|date shipped|(shipped|launched|rolled out) (on|at)",
    ],
    "effect": [
        "effect",
        f"((rel|relative|abs|absolute|pct|percent|point|observed|estimated|mean|treatment) )?"
        f"{_EFFECT}( (size|estimate|pct|percent|pp|rel|relative|abs|absolute))?",
    ],
    "se": ["se", f"({_EFFECT} )?(se|s e|(std|standard|st) ?(err|error))( ({_EFFECT}|pct|pp))?"],
    "low": [f"({_ABOUT} )*(low|lower|lo|lb|lcl|lwr)( {_ABOUT})*|ci min|(ci |q )?2 5"],
    "high": [f"({_ABOUT} )*(high|upper|hi|ub|ucl|upr)( {_ABOUT})*|ci max|(ci |q )?97 5"],
    "interval": [f"({_ABOUT} )*(ci|interval|conf int|margin of error|moe)( {_ABOUT})*"],
    "level": ["(ci|confidence|conf|interval) level"],
    "p_value": [
        "((one|two|1|2) (sided|tailed) )?(p|p ?val|p ?value)( (one|two|1|2) (sided|tailed))?"
    ],
    "control_users": [_pair(_CONTROL, _USERS)],
    "control_conversions": [_pair(_CONTROL, _CONVERSIONS)],
    "arm_users": [_pair(_VARIANT, _USERS)],
    "arm_conversions": [_pair(_VARIANT, _CONVERSIONS)],
    "users": [_USERS],
    "conversions": [_CONVERSIONS],
}
BOTH_COUNTS = "control_users", "control_conversions", "arm_users", "arm_conversions"
OWN_COUNTS = "users", "conversions"
NUMERIC = "effect", "se", "low", "high", "interval", "level", "p_value", *BOTH_COUNTS, *OWN_COUNTS
_COMPILED = {role: list(map(re.compile, patterns)) for role, patterns in PATTERNS.items()}


def candidates(headings: Sequence[str]) -> dict[str, list[int]]:
    """For each role, the columns that suit it best."""
    names = [" ".join(words(heading[:100])) for heading in headings]
    found: dict[str, list[int]] = {}
    for role, patterns in _COMPILED.items():
        exact = [n for n, heading in enumerate(headings) if folded(heading) == role]
        matches = ([n for n, name in enumerate(names) if each.fullmatch(name)] for each in patterns)
        if columns := exact or next((each for each in matches if each), []):
            found[role] = columns
    return found


def heading_score(cells: Sequence[str]) -> int:
    return len(candidates(cells[:200]))


def find_roles(headings: Sequence[str]) -> dict[str, int]:
    """Columns that only look like measurements are ignored when there is an `se`."""
    found = candidates(headings)
    if "se" in found and "effect" in found:
        found = {
            role: each for role, each in found.items() if role not in NUMERIC[2:] or not each[1:]
        }
    for role, columns in found.items():
        if len(columns) > 1 and role not in ("shipped", "arm", *OWN_COUNTS):
            one, other = (quoted(headings[n]) for n in columns[:2])
            raise TableError(
                f"{one} and {other} could both be the {role}; name the right one '{role}'"
            )
    roles = {role: columns[0] for role, columns in found.items() if len(columns) == 1}
    if lacks := _lacks(set(roles)):
        raise TableError(
            "it needs a heading with experiment, effect and se, "
            f"but lacks {lacks}. In place of se it can have ci_low and ci_high, or p_value; "
            f"in place of both, {', '.join(BOTH_COUNTS)}"
        )
    return roles


def _lacks(roles: set[str]) -> str:
    has_counts = roles >= {*BOTH_COUNTS} or roles >= {*OWN_COUNTS}
    has_interval = roles >= {"low", "high"} or "interval" in roles
    has = {
        "experiment": "experiment" in roles,
        "effect": has_counts or has_interval or "effect" in roles,
        "se": has_counts or has_interval or roles & {"se", "p_value"},
    }
    return ", ".join(role for role, present in has.items() if not present)
