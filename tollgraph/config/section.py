"""The base of every table in tollgraph.toml."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tollgraph.model.edge import Edge
from tollgraph.model.errors import did_you_mean


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def edge_name(name: str) -> str:
    return str(Edge.parse(name))


Tier = Annotated[Literal["fast", "mid", "frontier"], BeforeValidator(_lower_case)]
Purpose = Annotated[Literal["clarification", "escalation", "subtask"], BeforeValidator(_lower_case)]
EdgeName = Annotated[str, AfterValidator(edge_name)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Section(BaseModel):
    """Keys match in any letter case, and an unknown one is reported with the nearest valid one.

    Building a validator is slow, so it waits for a file to check, and defaults use `model_construct`.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        known = {}
        for key, value in table.items():
            plain = key.strip().lower().replace("-", "_")
            if plain not in valid:
                hint = did_you_mean(key, valid) or f" Valid keys: {', '.join(valid)}."
                if isinstance(value, dict) and key[:1].isdigit():
                    hint = ' A name with a dot needs quotes: [models."gpt-4.1"].'
                raise ValueError(f"unknown key {key}.{hint}")
            if plain in known:
                raise ValueError(f"{plain} is given twice. Keep one.")
            known[plain] = value
        return known
