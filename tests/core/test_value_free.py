import pytest

from seshat_jupyter import ToolError
from seshat_jupyter.core.value_free import in_range


@pytest.mark.parametrize(
    ("value", "shown"), [(1_000_001, "1000001"), (0.0, "0"), (10**400, "1000")]
)
def test_a_value_out_of_range_is_quoted_as_it_was_given(value, shown):
    with pytest.raises(ToolError, match=f"from 1 to 1,000,000, not {shown}"):
        in_range("limit", value, 1, 1_000_000)
