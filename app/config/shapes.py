"""What a model expects at each place in a document, read from its JSON schema.

So a new section or word needs no entry in the code that reads YAML or explains errors.
"""

from functools import cache
from typing import Any

from pydantic import BaseModel

from .errors import Location

Schema = dict[str, Any]


class Shape:
    def __init__(self, schema: Schema, definitions: dict[str, Schema]) -> None:
        self._definitions = definitions
        self._forms = self._alternatives(schema)
        self._children: dict[str | None, Shape] = {}
        self.is_any_json = {} in self._forms
        self.words = {
            word for form in self._forms for word in form.get("enum", [form.get("const")]) if word
        }
        self.keys = {key: None for form in self._forms for key in form.get("properties", ())}
        self.is_closed = any(form.get("additionalProperties") is False for form in self._forms)
        # Where a mapping's `tag` key says which of several sections it is, as a policy's name does.
        unions = (form["discriminator"] for form in self._forms if "discriminator" in form)
        union: Schema = next(unions, {})
        self.tag: str | None = union.get("propertyName")
        self.variants = {
            name: Shape({"$ref": reference}, definitions)
            for name, reference in union.get("mapping", {}).items()
        }

    def item(self) -> "Shape":
        if None not in self._children:
            self._add(None, [form.get("items") for form in self._forms])
        return self._children[None]

    def value(self, key: str) -> "Shape":
        key = key if key in self.keys else ""
        if key not in self._children:
            self._add(key, [_value_schema(form, key) for form in self._forms])
        return self._children[key]

    def follow(self, steps: Location) -> tuple[Location, "Shape"]:
        """The place and shape at a pydantic error's location, which also names variants."""
        place: Location = ()
        shape = self
        for step in steps:
            if isinstance(step, str) and step in shape.variants:
                shape = shape.variants[step]
            elif step != "[key]":
                place += (step,)
                shape = shape.item() if isinstance(step, int) else shape.value(step)
        return place, shape

    def _add(self, key: str | None, found: list[Any]) -> None:
        schemas = [schema for schema in found if isinstance(schema, dict)]
        child = self if self.is_any_json else Shape({"anyOf": schemas}, self._definitions)
        self._children[key] = child

    def _alternatives(self, schema: Schema) -> list[Schema]:
        if "$ref" in schema:
            return self._alternatives(self._definitions[schema["$ref"].rpartition("/")[2]])
        choices = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        return [schema, *(form for choice in choices for form in self._alternatives(choice))]


@cache
def shape_of(model: type[BaseModel]) -> Shape:
    schema = model.model_json_schema()
    return Shape(schema, schema.get("$defs", {}))


def _value_schema(mapping: Schema, key: str) -> Any:
    if key in mapping.get("properties", ()):
        return mapping["properties"][key]
    by_pattern = mapping.get("patternProperties", {}).values()
    return next(iter(by_pattern), mapping.get("additionalProperties"))
