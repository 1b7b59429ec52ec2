import pandas as pd
import pytest
from support.requests import results

from seshat_jupyter.testing import call

HINT = "Did you mean the column 'Unit_Price'?"


def told(open_session, model, code, **settings):
    namespace = {"df": pd.DataFrame({"Unit_Price": [1], "shop": ["a"], 7: [2]})}
    model.add(call("run_python", code=code), "No.")
    session = open_session(namespace=namespace, permission_mode="bypass", **settings)
    session.submit_message("Go.")
    return results(model)[0]


@pytest.mark.parametrize(
    "code", ["df['unit price']", "df.price", "df.groupby('shop')['price']", "df[['shop', 'price']]"]
)
def test_a_misnamed_column_is_answered_with_the_nearest(open_session, model, code):
    assert told(open_session, model, code).endswith(HINT)


@pytest.mark.parametrize("code", ["df['weather']", "{}['price']", "df.loc['shop']"])
def test_no_column_is_suggested_without_cause(open_session, model, code):
    assert told(open_session, model, code).endswith("'")


def test_schema_privacy_withholds_the_suggestion(open_session, model):
    assert "Unit_Price" not in told(open_session, model, "df.price", privacy="schema")
