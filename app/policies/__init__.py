"""Policies turn a period table into weights. To add one, write its module and list it here."""

from typing import Annotated, TypeAlias

from pydantic import Discriminator

from ..config import model
from ..config.fields import NameOrMapping
from .epsilon_greedy import EpsilonGreedy
from .fixed import Fixed
from .softmax import Softmax
from .thompson import Thompson
from .ucb1 import Ucb1

AnyPolicy: TypeAlias = Annotated[
    Thompson | EpsilonGreedy | Softmax | Ucb1 | Fixed,
    Discriminator("name"),
    NameOrMapping(),
]

Experiment: TypeAlias = model.Experiment[AnyPolicy]
Config: TypeAlias = model.Config[AnyPolicy]
