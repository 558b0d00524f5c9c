import snowmint
from django.db import models


class Order(models.Model):
    # The function itself, not a call or a lambda: migrations then refer to it by name.
    id = models.BigIntegerField(primary_key=True, default=snowmint.next, editable=False)
    item = models.CharField(max_length=100)
