"""Keeping a person who logs in one unit, in one experiment of a layer."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..redis_client.client import RedisClient
from ..schemas.traffic import UnitIds
from ..store.logins import APART, LINKED, OWN, UNKNOWN, bar, log_in
from .experiments import LiveExperiment
from .served import ServedExperiments


class Login(NamedTuple):
    account: str
    anonymous: str
    entering: bool = False  # the account is about to be enrolled, if it is new


def login_of(experiment: LiveExperiment, ids: UnitIds, entering: bool = False) -> Login | None:
    anonymous = ids.get("previous_id")
    if anonymous and experiment.id_field == "user_id" and (account := ids.get("user_id")):
        return Login(account, anonymous, entering) if account != anonymous else None
    return None


class Linker:
    def __init__(self, redis: RedisClient, served: ServedExperiments) -> None:
        self._redis, self._served = redis, served

    async def link(self, experiment: LiveExperiment, logins: Sequence[Login]) -> list[int]:
        """The outcome of each, as store/logins.py names them."""
        if (layer := experiment.definition.layer) is None or experiment.archived:
            return await self._link_in(experiment, logins)
        return await self._link_in_layer(experiment, layer.name, logins)

    async def _link_in(self, experiment: LiveExperiment, logins: Sequence[Login]) -> list[int]:
        key_of = experiment.key_of
        keyed = [(key_of(each.account), key_of(each.anonymous), each.entering) for each in logins]
        return await log_in(self._redis, experiment.keys, experiment.progress, keyed)

    async def _link_in_layer(
        self, experiment: LiveExperiment, layer: str, logins: Sequence[Login]
    ) -> list[int]:
        """Each id can enter only the member whose slice has it, so two members matter at most."""
        homes = {
            unit_id: self._served.layer_member_for(layer, unit_id)
            for login in logins
            for unit_id in (login.account, login.anonymous)
        }
        wanted: defaultdict[LiveExperiment, dict[Login, Login]] = defaultdict(dict)
        for login in logins:
            wanted[experiment][login] = login
            for member in (homes[login.account], homes[login.anonymous]):
                if member and member.name != experiment.name:
                    wanted[member][login] = login._replace(entering=False)
        found = await asyncio.gather(
            *(self._link_in(member, list(each.values())) for member, each in wanted.items())
        )
        outcomes = {
            (member.name, login): outcome
            for (member, each), its_outcomes in zip(wanted.items(), found, strict=True)
            for login, outcome in zip(each, its_outcomes, strict=True)
        }

        bars = []
        for login in wanted[experiment]:
            account_home, anonymous_home = homes[login.account], homes[login.anonymous]
            if not (account_home and anonymous_home) or account_home is anonymous_home:
                continue
            as_account = outcomes[account_home.name, login]
            as_anonymous = outcomes[anonymous_home.name, login]
            if as_anonymous in (LINKED, OWN) and as_account in (APART, UNKNOWN):
                bars.append((account_home, login.account))
            elif as_anonymous == UNKNOWN and (
                as_account in (LINKED, OWN) or (as_account == UNKNOWN and login.entering)
            ):
                bars.append((anonymous_home, login.anonymous))
        await asyncio.gather(
            *(bar(self._redis, member.keys, member.key_of(unit_id)) for member, unit_id in bars)
        )
        return [outcomes[experiment.name, login] for login in logins]
