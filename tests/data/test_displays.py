import json

import pandas as pd
import pytest

from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.displays.bundles import bundle_of, bundle_text
from seshat_jupyter.data.displays.grids import ROOM, grid_text
from seshat_jupyter.data.profile import profile
from seshat_jupyter.policy.redaction import Redactor

SALES = pd.DataFrame({
    "day": pd.date_range("2024-01-01", periods=40),
    "shop": ["Leeds", "York"] * 20,
    "amount": [n * 2.5 for n in range(40)],
})  # fmt: skip


def told(bundle):
    return bundle_text(bundle, Redactor().redact_data)


def html(page, plain="<IPython.core.display.HTML object>"):
    return told({"text/html": page, "text/plain": plain})


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<h1>Total</h1><p>10<sup>6</sup> &amp; <b>more</b>", "Total\n10^6 & more"),
        ("<style>p {}</style><script>x</script><div hidden><div>a</div></div>b", "b"),
        (["<ul><li>a\n", "<li>b</ul>"], "- a\n- b"),
        ("<pre>a\n  b</pre><img src='data:image/png;base64,AAAA' alt=map>", "a\n  b\n[img: map]"),
        ("<table><tr><th>a<th>b<tr><td>1|2<td>x<br>y", 'a|b\n"1|2"|x y'),
        (
            "<table><thead><tr><th rowspan=2>k<th colspan=2>Sales<tr><th>23<th>24</thead>"
            "<tr><td rowspan=2>a<td>1<td>2<tr><td>3<td>4</table>",
            "k|Sales 23|Sales 24\na|1|2\na|3|4",
        ),
        ("<ol start=5><li>a<li>b</ol><i>12</i><i style='display:block'>34", "5. a\n6. b\n12; 34"),
        ("<style>.h{display:none}</style><p><i class=h>0007</i>5,000", "5,000"),
        ("<script>draw()</script>", "<IPython.core.display.HTML object>\n[text/html not shown]"),
    ],
)
def test_html_gives_its_text(page, text):
    assert html(page) == text


def test_each_kind_of_bundle_gives_its_content():
    bare = {"text/plain": "<IPython.core.display.X object>"}
    assert told(bare | {"application/json": {"a": [1, "é"]}}) == '{"a": [1, "é"]}'
    assert told(bare | {"application/json": ["a", "b"]}) == '["a", "b"]'
    assert told(bare | {"text/latex": r"$\pi$"}) == r"$\pi$"
    assert told(bare | {"image/svg+xml": "<svg><text>a</text><text>b</text></svg>"}) == "a\nb"
    assert html("<p>Mean 4.5</p>", "Report(3 rows)") == "Report(3 rows)\nMean 4.5"
    assert html(SALES._repr_html_(), repr(SALES)) == repr(SALES)
    styled = SALES.head(2).style.format({"amount": "£{:.2f}"}).hide().hide(["day"], axis=1)
    assert html(styled.to_html(), repr(styled)) == "shop|amount\nLeeds|£0.00\nYork|£2.50"


def test_an_estimator_is_its_repr_and_not_its_folded_diagram():
    from sklearn.linear_model import Ridge

    assert told(bundle_of(Ridge(alpha=2))) == "Ridge(alpha=2)"


def test_a_table_past_the_budget_says_what_it_left_out():
    head = [[f"c{n}" for n in range(200)]]
    text = grid_text(head, [["x" * 300, *["123456"] * 199]] * 50, lambda data: data)
    *rows, note = text.split("\n")
    shown = len(rows[0].split("|"))
    assert ROOM * 0.8 < len("\n".join(rows)) <= ROOM
    assert note.startswith(
        "[Left out: 38 rows in the middle; text past 100 characters; "
        f"the last {200 - shown} columns: c{shown}, "
    )


def test_secrets_are_found_by_their_names_and_before_any_cut():
    key = "sk-ant-api03-" + "Zq7x" * 24
    logins = pd.DataFrame(
        {"a: b": ["p|q", "x" * 1980 + " " + key], "password": ["Zq7x!a", "Zq7x2"]}
    )
    text = html(logins.style.to_html()) + told({"application/json": [{"password": "Zq7x!a"}]})
    assert "p|q" in text and "Zq7x" not in text and "sk-ant" not in text


LOGINS = pd.DataFrame({"user": ["ann", "bo"], "password": ["Zq7x!a", "Zq7x!b"]})


@pytest.mark.parametrize(
    "page",
    [
        LOGINS.T.to_html(),
        LOGINS.melt().to_html(),
        LOGINS.to_html().replace("th>", "td>").replace("thead", "tbody"),
        f"<table><tr><th>db<th>logins<tr><td>main<td>{LOGINS.to_html()}</table>",
        "<table><tr><td>API key<td>Zq7x!a83kd9s<tr><th>user<td>ann</table>",
    ],
    ids=["turned", "keys and values", "unmarked names", "nested", "first row"],
)
def test_a_secret_is_found_wherever_its_name_stands(page):
    assert "ann" in html(page) and "Zq7x" not in html(page)


def plotly_forms(figure):
    spec = {"application/vnd.plotly.v1+json": json.loads(figure.to_json())}
    return told(spec), html(figure.to_html(include_plotlyjs="cdn", full_html=False))


def test_a_plotly_chart_gives_its_kind_title_axes_and_ranges():
    px = pytest.importorskip("plotly.express")
    text, from_html = plotly_forms(px.line(SALES, "day", "amount", color="shop", title="Takings"))
    assert text == from_html
    assert text.split("\n")[:3] == [
        "[Plotly chart: scatter (lines)] 'Takings'",
        "Axes: xaxis 'day', yaxis 'amount', legend 'shop'",
        "- scatter (lines) 'Leeds': x from 2024-01-01 to 2024-02-08 (20 values); "
        "y from 0 to 95 (20 values)",
    ]
    pie, _ = plotly_forms(px.pie(names=["a", "b"], values=[3, 4]))
    assert "labels ['a', 'b']; values [3, 4]" in pie
    assert "z [1, -2, missing, 4]" in plotly_forms(px.imshow([[1, -2], [float("nan"), 4]]))[0]
    assert "before they are binned" in plotly_forms(px.histogram(SALES, "amount"))[0]
    assert "y [3, 4]" in profile("f", px.bar(x=[1, 2], y=[3, 4])).text
    assert "4" not in profile("f", px.bar(x=[1, 2], y=[3, 4]), disclosure=Disclosure(False)).text
    secret = px.bar(pd.DataFrame({"password": ["Zq7x!a"], "n": [1]}), "password", "n")
    assert "Zq7x" not in "".join(plotly_forms(secret))


def test_an_altair_chart_gives_the_values_that_are_drawn():
    alt = pytest.importorskip("altair")
    base = alt.Chart(SALES, title="Takings")
    bars = base.mark_bar().encode(x="shop", y="sum(amount)")
    assert told(bundle_of(bars)) == told({"application/vnd.vegalite.v6+json": bars.to_dict()})
    assert told(bundle_of(bars)).split("\n")[::2] == [
        "[Vega-Lite chart: bar] 'Takings'",
        "- x ['Leeds', 'York']; y [950, 1000]",
    ]
    assert "y [950, 1000]" in profile("bars", bars).text
    both = told(bundle_of(bars | base.mark_line().encode(x="day", y="amount", color="shop")))
    assert "bar, line" in both and "color ['York']" in both and "y from 2.5 to 97.5" in both
    assert "before it filters" in told(bundle_of(bars.transform_filter("datum.amount > 5")))
    repeated = base.mark_tick().encode(x=alt.X(alt.repeat(), type="quantitative"))
    assert "x from 0 to 97.5" in told(bundle_of(repeated.repeat(["amount"])))


@pytest.mark.parametrize("spec", [None, [], {"data": [3]}, {"data": [{"x": {"bdata": "!"}}]}, "{"])
def test_a_damaged_chart_is_said_to_be(spec):
    assert told({"application/vnd.plotly.v1+json": spec}) == "[A chart that cannot be read]"


def test_a_statsmodels_result_gives_its_coefficients_and_fit():
    sm = pytest.importorskip("statsmodels.api")
    data = SALES.assign(n=range(40), y=[(n * 7) % 11 + n for n in range(40)], k=[0, 1, 2, 1] * 10)
    fit = sm.OLS.from_formula("y ~ n + C(shop)", data).fit()
    text = profile("fit", fit).text
    low, high = fit.conf_int().loc["n"]
    cells = (fit.params["n"], fit.bse["n"], fit.tvalues["n"], fit.pvalues["n"], low, high)
    assert "\nn|" + "|".join(f"{cell:.6g}" for cell in cells) in text
    assert f"R² {fit.rsquared:.6g}" in text and "40 observations" in text
    private = profile("fit", fit, disclosure=Disclosure(False, lambda _, label: label == "n")).text
    assert "3 coefficients" in private and "York" not in private and "0." not in private
    arrays = sm.GLM(data.y.to_numpy(), data[["n"]].to_numpy(), sm.families.Poisson()).fit()
    assert f"\nx1|{arrays.params[0]:.6g}|" in profile("fit", arrays).text
    mixed = sm.MixedLM.from_formula("y ~ 1", data, groups=data.n // 10).fit()
    assert f"Group Var: {mixed.cov_re.iloc[0, 0]:.6g}" in profile("fit", mixed).text
    several = sm.MNLogit.from_formula("k ~ n", data).fit(disp=0)
    assert f"\nn (equation 1)|{several.params.loc['n', 1]:.6g}|" in profile("fit", several).text
