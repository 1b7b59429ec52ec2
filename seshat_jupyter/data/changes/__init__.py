"""The data diff: what a step did to the variables, in a few words."""

from seshat_jupyter.data.changes.results import Comparison, DataDiff
from seshat_jupyter.data.changes.summary import describe_changes
from seshat_jupyter.data.changes.values import compare

__all__ = ["Comparison", "DataDiff", "compare", "describe_changes"]
