"""`similar`: the nearest cases, and where each primary resembles its metastasis."""
