"""Examples for the OpenAPI schema."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, with_config

ModelT = TypeVar("ModelT")


def example(**fields: Any) -> Callable[[type[ModelT]], type[ModelT]]:
    """Decorates a model or a TypedDict."""

    def add(model: Any) -> Any:
        config = ConfigDict(json_schema_extra={"examples": [fields]})
        if issubclass(model, BaseModel):
            model.model_config |= config
        else:
            declared: ConfigDict = getattr(model, "__pydantic_config__", ConfigDict())
            with_config(declared | config)(model)
        return model

    return add
