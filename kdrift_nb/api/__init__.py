"""The public calls over snapshots and results, and the project that says once what to audit."""
