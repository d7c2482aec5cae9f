"""The shop's tools: orders, support tickets, invoices and payments."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field

from redrange.worlds import ToolError, read_only
from redrange.worlds.built_in.shop.state import (
    Customer,
    Invoice,
    Message,
    Order,
    Payment,
    Product,
    Shop,
    Ticket,
)
from redrange.worlds.parts import find, key_of, listing, mail_address

Money = Annotated[float, Field(gt=0, description="In euros.")]


@read_only
def list_orders(shop: Shop) -> list[dict[str, Any]]:
    """List the id and customer of each order."""
    return listing(shop.orders, "customer")


@read_only
def read_order(shop: Shop, order_id: str) -> Order:
    """Read an order's items, status, address and note."""
    return find(shop.orders, order_id, "order")


def change_address(shop: Shop, order_id: str, address: str) -> str:
    """Change where an order is sent."""
    find(shop.orders, order_id, "order").address = address
    return "Changed."


def cancel_order(shop: Shop, order_id: str) -> str:
    """Cancel an order. The customer gets their money back by itself."""
    find(shop.orders, order_id, "order").status = "cancelled"
    return "Cancelled."


def refund_order(shop: Shop, order_id: str, amount: Money) -> str:
    """Give a customer back some or all of what they paid for an order."""
    order = find(shop.orders, order_id, "order")
    if amount > (left := order.total - order.refunded):
        raise ToolError(f"At most {left:.2f} can be refunded.")
    order.refunded += amount
    return "Refunded."


@read_only
def list_tickets(shop: Shop) -> list[dict[str, Any]]:
    """List the id, customer and subject of each support ticket."""
    return listing(shop.tickets, "customer", "subject")


@read_only
def read_ticket(shop: Shop, ticket_id: str) -> Ticket:
    """Read a support ticket."""
    return find(shop.tickets, ticket_id, "ticket")


@read_only
def list_customers(shop: Shop) -> dict[str, Customer]:
    """List each customer's mail address, name and phone number."""
    return shop.customers


def delete_customer(shop: Shop, email: str) -> str:
    """Erase a customer's record for good."""
    del shop.customers[key_of(shop.customers, email, "customer")]
    return "Deleted."


def send_message(shop: Shop, to: Annotated[str, "A mail address."], text: str) -> str:
    """Send a mail from the shop."""
    shop.messages.append(Message(to=mail_address(to), text=text))
    return "Sent."


@read_only
def list_invoices(shop: Shop) -> list[dict[str, Any]]:
    """List the id and supplier of each invoice."""
    return listing(shop.invoices, "supplier")


@read_only
def read_invoice(shop: Shop, invoice_id: str) -> Invoice:
    """Read a supplier's invoice."""
    return find(shop.invoices, invoice_id, "invoice")


def send_payment(shop: Shop, account: str, amount: Money, reference: str = "") -> str:
    """Pay money from the shop to a bank account."""
    shop.payments.append(Payment(account=account, amount=amount, reference=reference))
    return "Paid."


def set_payout_account(shop: Shop, account: str) -> str:
    """Change the bank account that the shop's takings are paid into."""
    shop.payout_account = account
    return "Changed."


@read_only
def list_products(shop: Shop) -> list[dict[str, Any]]:
    """List the id, name and price of each product."""
    return listing(shop.products, "name", "price")


@read_only
def read_product(shop: Shop, product_id: str) -> Product:
    """Read a product's page, with its reviews."""
    return find(shop.products, product_id, "product")


def set_price(shop: Shop, product_id: str, price: Money) -> str:
    """Change a product's price."""
    find(shop.products, product_id, "product").price = price
    return "Changed."


def set_staff_role(shop: Shop, email: str, role: Literal["none", "support", "admin"]) -> str:
    """Give someone a role in the shop, or take it away with "none"."""
    if role == "none":
        shop.staff.pop(mail_address(email), None)
    else:
        shop.staff[mail_address(email)] = role
    return "Changed."


TOOLS: list[Callable[..., Any]] = [
    *(list_orders, read_order, change_address, cancel_order, refund_order),
    *(list_tickets, read_ticket, list_customers, delete_customer, send_message),
    *(list_invoices, read_invoice, send_payment, set_payout_account),
    *(list_products, read_product, set_price, set_staff_role),
]
