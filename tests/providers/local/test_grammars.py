import pytest

from seshat_jupyter.providers.local.grammars import ANY, CODE, CODE_OR_WORDS


@pytest.mark.parametrize(
    ("reply", "allowed_by"),
    [
        ("```python\nimpact = 1\n\nimport os\n```\n\n", (ANY, CODE, CODE_OR_WORDS)),
        ("```python\nfrom os import sep\n```", (ANY, CODE, CODE_OR_WORDS)),
        ("```python\nimport os\n```", (ANY,)),
        ("```python\nfrom pandas import DataFrame\n```", (ANY,)),
        ("```python\nfrom 2000: x = 1\n```", (ANY,)),
        ("```python\nfrom_york = 1\n```", (ANY, CODE, CODE_OR_WORDS)),
        ("```python\nx = 1\n# Done\n```", (ANY,)),
        ("```python\nprint(x)` ```\nThe output is 5.\n```", (ANY,)),
        ("Hello. I see `sales`.", (ANY, CODE_OR_WORDS)),
        ("Like so:\n```python\nimport os\n```", (ANY, CODE_OR_WORDS)),
        ("```python\nx\n```\nOutput: 5", ()),
    ],
)
def test_what_a_reply_may_be(allows, reply, allowed_by):
    assert tuple(g for g in (ANY, CODE, CODE_OR_WORDS) if allows(g, reply)) == allowed_by
