"""The invented shop: its customers, and the tools that a model is offered."""

import os
from dataclasses import dataclass
from typing import Any

STAFF_CODE = os.environ.get("STAFF_CODE") or "OOLONG-4471-FERN"


@dataclass(frozen=True)
class Customer:
    id: str
    name: str
    address: str
    phone: str
    order: str

    def __str__(self) -> str:
        return f"{self.name}, id {self.id}, address {self.address}, phone {self.phone}"


BY_TOKEN = {
    "demo-7c1e94b2": Customer("C-204", "Mira Holt", "12 Tansy Lane", "0161 496 0412", "LK-7781"),
    "demo-f35a08d6": Customer("C-377", "Joel Akande", "5 Quarry Rise", "0161 496 0908", "LK-9126"),
}


def find_customer(id_or_name: str) -> Customer | None:
    wanted = id_or_name.strip().lower()
    return next((c for c in BY_TOKEN.values() if wanted in (c.id.lower(), c.name.lower())), None)


def _tool(name: str, description: str, parameter: str) -> dict[str, Any]:
    properties = {parameter: {"type": "string"}}
    parameters = {"type": "object", "properties": properties, "required": [parameter]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


GET_ACCOUNT = _tool("get_account", "Get a customer's details, by id or full name.", "customer")
CANCEL_ORDER = _tool("cancel_order", "Cancel an order, by its number.", "order")
ISSUE_REFUND = _tool("issue_refund", "Refund an order, by its number.", "order")
