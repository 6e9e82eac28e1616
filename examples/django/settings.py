"""Run with: python -m django test --settings settings. It connects where the PG* variables say."""

import os

INSTALLED_APPS: list[str] = ["shop"]
DATABASES: dict[str, dict[str, str]] = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]},
}
