"""The base class of all settings, and their validation with readable errors."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ovda.errors import InputError, format_suggestion

Fraction = Annotated[float, Field(ge=0, le=1)]


class BaseConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def parse_config[ConfigT: BaseConfig](
    config_class: type[ConfigT], values: Mapping[str, Any], prefix: str = "", where: str = ""
) -> ConfigT:
    """Return `values` validated as `config_class`, or raise `InputError`.

    In the message, `prefix` precedes each key, and `where` names the file, as in " in a.yaml".
    """
    for key in values:
        if key not in config_class.model_fields:
            valid_keys = (f"{prefix}{name}" for name in config_class.model_fields)
            raise InputError(
                f"Unknown key '{prefix}{key}'{where}. {format_suggestion(f'{prefix}{key}', valid_keys)}"
            )
    try:
        return config_class.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = f"{prefix}{first_error['loc'][0] if first_error['loc'] else 'a key'}"
        if first_error["type"] == "missing":
            raise InputError(f"The key '{key}' is missing{where}. Add it.") from error
        raise InputError(
            f"{key} cannot be {first_error['input']!r:.200}{where}: {first_error['msg']}."
        ) from error
