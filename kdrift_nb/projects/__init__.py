"""The project file, which says once what to audit."""
