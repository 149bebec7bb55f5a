"""A domain's tools, in the format that OpenAI began and that chat templates take."""

import json
from contextlib import suppress
from typing import Any

NOT_TEXT = {
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "additionalProperties",
    "strict",
}
NOT_TEXT |= {f"{end}{what}" for end in ("min", "max") for what in ("Items", "Length", "Properties")} | {"uniqueItems"}
OF_ITS_TYPE = {"enum", "default", "const"}


def _typed(schema: Any, is_text: bool = True) -> Any:
    """A domain file is read as text throughout, and a server wants a schema's numbers as numbers."""
    if isinstance(schema, list):
        return [_typed(own, is_text) for own in schema]
    if isinstance(schema, dict):
        others = NOT_TEXT | (OF_ITS_TYPE if schema.get("type") in ("number", "integer", "boolean") else set())
        return {key: _typed(own, key not in others) for key, own in schema.items()}
    with suppress(ValueError):
        return json.loads(schema.lower()) if isinstance(schema, str) and not is_text else schema
    return schema


def functions(tools: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """By name. Raises ValueError."""
    found = [_typed(tool.get("function", tool)) for tool in tools]
    if not all(isinstance(own, dict) and isinstance(own.get("name"), str) and own["name"] for own in found):
        raise ValueError("each tool needs a name")
    empty = {"type": "object", "properties": {}}
    named = {own["name"]: {key: value for key, value in own.items() if key != "type"} for own in found}
    if len(named) < len(found):
        raise ValueError("two tools have one name")
    return {name: own | {"parameters": own.get("parameters") or empty} for name, own in named.items()}


def takes(function: dict[str, Any], argument: str) -> bool:
    schema = function["parameters"]
    for key in argument.split("."):
        properties = schema.get("properties") if isinstance(schema, dict) else None
        if not isinstance(properties, dict) or key not in properties:
            return False
        schema = properties[key]
    return True


def as_json(function: dict[str, Any]) -> str:
    return json.dumps({"type": "function", "function": function}, ensure_ascii=False)
