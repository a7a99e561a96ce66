"""A result as text, Markdown, JSON and HTML. Views read frames and decide nothing."""
