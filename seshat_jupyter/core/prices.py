"""Prices that the person sets, for models that the price list lacks or has wrong."""

from collections.abc import Mapping
from typing import NamedTuple

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.model import Price
from seshat_jupyter.core.values import dollars_or_free

_PARTS = ("input", "output", "cache_read", "cache_write")
_SHAPE = 'It must look like {"provider:name": {"input": 3, "output": 15}}, in dollars a million.'


class OwnPrice(NamedTuple):
    name: str
    price: Price


def parse_prices(value: object) -> tuple[OwnPrice, ...]:
    if not isinstance(value, Mapping):
        raise ConfigError(_SHAPE)
    return tuple(OwnPrice(str(name), _parse_price(table)) for name, table in value.items())


def _parse_price(table: object) -> Price:
    if not isinstance(table, Mapping) or not {*_PARTS[:2]} <= table.keys() <= {*_PARTS}:
        raise ConfigError(_SHAPE)
    return Price(*(dollars_or_free(table.get(part, table["input"])) for part in _PARTS))
