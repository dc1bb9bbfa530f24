import os

# Test processes already share the cores; the tests of parallel work set this themselves.
os.environ.setdefault("LOCUM_WORKERS", "1")
