"""[contracts]: what may cross an edge."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tollgraph.config.budgets import not_a_switch
from tollgraph.config.section import Section, Tier
from tollgraph.model.errors import did_you_mean


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    import jsonschema

    validator = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"not a JSON Schema at {'.'.join(map(str, error.path))}: {error.message}") from None
    # JSON Schema ignores a keyword that it does not know, so a slip would let everything through.
    for key in schema.keys() - {*validator.VALIDATORS, *_OTHER_KEYWORDS}:
        if not key.startswith(("$", "x-")):
            raise ValueError(f"{key} is not a JSON Schema keyword.{did_you_mean(key, validator.VALIDATORS)}")
    return schema


_OTHER_KEYWORDS = (
    "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "definitions",
    "then", "else", "minContains", "maxContains", "contentEncoding", "contentMediaType", "contentSchema",
)  # fmt: skip


def is_recorded_key(name: str) -> bool:
    return name.isidentifier() and len(name) <= 64


def _key_name(name: str) -> str:
    if not is_recorded_key(name):
        raise ValueError("spans keep only keys that are identifiers. Require this one in `sends` instead")
    return name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Schema = Annotated[dict[str, Any], AfterValidator(_json_schema)]
Count = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(not_a_switch)]


# The gap in the data (model/gaps.py) that can keep each term from being judged. Rounds are always known.
TERM_GAPS = {
    "sends": "no_value",
    "returns": "no_value",
    "required_keys": "no_payload",
    "max_payload_bytes": "no_payload",
    "max_input_tokens": "no_usage",
    "max_output_tokens": "no_usage",
    "tiers": "untiered",
}


class Contract(Section):
    sends: Schema | None = None
    returns: Schema | None = None
    required_keys: Annotated[
        list[Annotated[str, AfterValidator(_key_name)]] | None, BeforeValidator(_listed)
    ] = None
    max_payload_bytes: Count | None = None
    max_input_tokens: Count | None = None
    max_output_tokens: Count | None = None
    max_rounds: Count | None = None
    tiers: Annotated[list[Tier] | None, BeforeValidator(_listed)] = None
    enforce: bool = False

    @property
    def terms(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude={"enforce"})

    @model_validator(mode="after")
    def _has_terms(self) -> Self:
        if not self.terms:
            raise ValueError("a contract needs a term, such as max_rounds = 2")
        return self
