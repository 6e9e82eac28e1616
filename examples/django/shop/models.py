from django.db import models


class Order(models.Model):
    id: models.BigIntegerField = models.BigIntegerField(
        primary_key=True, db_default=models.Func(models.Value("order"), function="leaf_next_id")
    )
    order_no: models.TextField = models.TextField(
        unique=True, db_default=models.Func(models.Value("order_no"), function="leaf_next_no")
    )
    amount: models.IntegerField = models.IntegerField()
