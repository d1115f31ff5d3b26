"""Results as people read them: a table in the terminal, or one HTML page."""

from streamml.report.comparison_page import render_comparison_page
from streamml.report.evaluation_page import render_page
from streamml.report.page import asset
from streamml.report.terminal import render_comparison, render_model, render_table

__all__ = ["asset", "render_comparison", "render_comparison_page", "render_model", "render_page", "render_table"]
