"""A Django project in one file, beside its app `shop`.

python manage.py makemigrations shop && python manage.py migrate
"""

import os

import django
from django.conf import settings
from django.core.management import execute_from_command_line

settings.configure(
    INSTALLED_APPS=["shop"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": os.environ.get("DATABASE", "shop.sqlite3"),
        }
    },
)
django.setup()

if __name__ == "__main__":
    execute_from_command_line()
