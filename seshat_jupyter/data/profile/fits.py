"""Profiles of fitted statistical models, such as those of statsmodels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import literal, number
from seshat_jupyter.data.displays.series import is_number
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import class_field, class_name, package_of
from seshat_jupyter.system.attempts import attempt

_FIT = {
    "rsquared": "R²",
    "rsquared_adj": "adjusted R²",
    "prsquared": "pseudo R²",
    "fvalue": "F",
    "f_pvalue": "p of F",
    "llr_pvalue": "p of the likelihood ratio",
    "llf": "log-likelihood",
    "deviance": "deviance",
    "sse": "sum of squared errors",
    "aic": "AIC",
    "bic": "BIC",
    "df_resid": "residual degrees of freedom",
}
_COLUMNS = {"params": "estimate", "bse": "std err", "tvalues": "statistic", "pvalues": "p"}


def is_fit(value: object) -> bool:
    bases = class_field(type(value), "__mro__")
    names = (class_name(base) for base in bases if package_of(base) == "statsmodels")
    is_result = any(name.endswith(("Results", "ResultsWrapper")) for name in names)
    return is_result and attempt(lambda: hasattr(value, "params"), False)


def write_fit(page: Page, fit: Any) -> None:
    def read(name: str, owner: Any = fit) -> Any:
        return attempt(lambda: getattr(owner, name), None)

    model, lens = read("model"), page.lens
    facts = [class_name(type(model))]
    if (family := read("family", model)) is not None:
        facts.append(f"{class_name(type(family))} with a {class_name(type(family.link))} link")
    if isinstance(target := read("endog_names", model), str) and (label := lens.label(target)):
        facts.append(f"of {label}")
    if rows := read("nobs") or read("nobs", model):
        facts.append(count(int(rows), "observation"))
    page.add(f"Model: {', '.join(facts)}")
    terms = _terms(fit.params, read("exog_names", model))
    if not lens.values:
        # A term such as C(city)[T.Paris] holds a value.
        shown = [label for term in terms if (label := lens.label(term))]
        page.add(f"{count(len(terms), 'coefficient')}, withheld, as is the fit.")
        page.add_listing("Among its terms", shown, len(shown))
        return
    if isinstance(formula := read("formula", model), str):
        page.add(f"Formula: {literal(formula, 300)}")
    outcome = read("mle_retvals")
    if read("converged") is False or (
        isinstance(outcome, dict) and not outcome.get("converged", 1)
    ):
        page.add("The fit did not converge.")
    measures = {label: read(name) for name, label in _FIT.items()}
    found = [f"{label} {number(v)}" for label, v in measures.items() if is_number(v)]
    page.add_listing("Fit", found, len(found))
    if isinstance(errors := read("cov_type"), str):
        page.add(f"Standard errors: {errors}")
    columns = {label: attempt(partial(_flat, read(name)), []) for name, label in _COLUMNS.items()}
    if len(fit.params) == len(terms):
        bounds = attempt(lambda: _flat(fit.conf_int()), [])
        columns |= {"95% low": bounds[::2], "95% high": bounds[1::2]}
    columns = {label: cells for label, cells in columns.items() if len(cells) == len(terms)}
    if is_number(fixed := read("k_fe")):
        # A mixed model holds its variances as multiples of the residual one.
        for term, ratio in zip(terms[fixed:], columns["estimate"][fixed:], strict=True):
            page.add(f"{term}: {number(ratio * fit.scale)}")
        page.add(f"Residual variance: {number(fit.scale)}")
        terms, columns = terms[:fixed], {label: cells[:fixed] for label, cells in columns.items()}
    page.add("|".join(["term", *columns]))
    page.add_lines(_rows(terms, list(columns.values())), len(terms), "coefficient")


def _terms(estimates: Any, names: Any) -> list[str]:
    """A model with several equations has a column of estimates for each."""
    if isinstance(estimates, dict):
        return list(map(str, estimates))
    shape = estimates.shape
    if kind_of(estimates) in ("series", "frame"):
        axes = estimates.axes
    else:
        is_named = isinstance(names, list) and len(names) == shape[0]
        axes = [names if is_named else range(shape[0]), *map(range, shape[1:])]
    if len(axes) == 1:
        return list(map(str, axes[0]))
    return [f"{term} (equation {column})" for term in axes[0] for column in axes[1]]


def _flat(values: Any) -> list[Any]:
    if isinstance(values, dict):
        return list(values.values())
    array = values if kind_of(values) == "array" else values.to_numpy()
    return list(array.ravel().tolist())


def _rows(terms: list[str], columns: list[list[Any]]) -> Iterator[str]:
    for term, *cells in zip(terms, *columns, strict=True):
        yield "|".join([term, *map(number, cells)])
