from django.db import models


class Order(models.Model):
    # The migration moves this onto a tag. As a db_default, Django 5's bulk_create would not read it back.
    id: models.BigAutoField = models.BigAutoField(primary_key=True)
    order_no: models.TextField = models.TextField(
        unique=True, db_default=models.Func(models.Value("order_no"), function="leaf_next_no")
    )
    amount: models.IntegerField = models.IntegerField()
