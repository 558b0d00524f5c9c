"""IDs that are ints in Python and strings in JSON, where JavaScript would round a number.

uvicorn fastapi_orders:app
"""

from typing import Annotated

import snowmint
from fastapi import FastAPI, HTTPException
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field, PlainSerializer, WithJsonSchema

Id = Annotated[
    int,
    Field(ge=0, lt=2**63),
    PlainSerializer(str, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": "^[0-9]{1,19}$"}),
]


class NewOrder(BaseModel):
    item: str


class Order(NewOrder):
    id: Id


app = FastAPI()
orders: dict[int, Order] = {}


@app.post("/orders")
async def create_order(new: NewOrder) -> Order:
    order = Order(id=await snowmint.next_async(), item=new.item)
    orders[order.id] = order
    return order


@app.get("/orders/{order_id}")
async def get_order(order_id: Id) -> Order:
    if order_id not in orders:
        raise HTTPException(404, "no such order")
    return orders[order_id]


@app.get("/metrics")
async def metrics() -> PlainTextResponse:
    return PlainTextResponse(snowmint.metrics(), media_type="text/plain; version=0.0.4")
