"""Works out how a table was saved, and writes the plain pandas code that reads it."""

from seshat_jupyter.data.loading.html_tables import html_table
from seshat_jupyter.data.loading.planner import plan_load
from seshat_jupyter.data.loading.request import LoadError, LoadPlan

__all__ = ["LoadError", "LoadPlan", "html_table", "plan_load"]
