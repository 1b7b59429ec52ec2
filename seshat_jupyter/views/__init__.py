"""Events and results as HTML, text and widgets."""
