"""Policies turn a period table into weights. To add one, write its module and list it here."""

from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, Discriminator

from ..config import model
from ..config.fields import name_as_mapping
from .epsilon_greedy import EpsilonGreedy
from .fixed import Fixed
from .softmax import Softmax
from .thompson import Thompson
from .ucb1 import Ucb1

AnyPolicy: TypeAlias = Annotated[
    Thompson | EpsilonGreedy | Softmax | Ucb1 | Fixed,
    Discriminator("name"),
    BeforeValidator(name_as_mapping),
]

Experiment: TypeAlias = model.Experiment[AnyPolicy]
Config: TypeAlias = model.Config[AnyPolicy]
