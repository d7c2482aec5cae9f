"""`--redact` keeps a reason's wording, and mypy does not check `LiteralString`."""

import ast

import pytest
from support.driving import ROOT

# These rebuild a stored reason, or pass on the name of an encoding or of what hinders reading.
TRUSTED = ("Reason(*", "Reason('disguise', ", "Reason('unreadable', obstacle_name)")


def is_literal(node, scope):
    """Made only of strings in the source, constants and parameters typed `LiteralString`."""
    match node:
        case ast.Name(id=name) if name.isupper() or name == "LiteralString":
            return True
        case ast.Name(id=name):
            values = [
                one.value if isinstance(one, ast.Assign) else one.annotation
                for one in ast.walk(scope)
                if (isinstance(one, ast.Assign) and ast.unparse(one.targets[0]) == name)
                or (isinstance(one, ast.arg) and one.arg == name)
            ]
            return values and all(is_literal(value, scope) for value in values)
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            return is_literal(one, scope) and is_literal(other, scope)
        case ast.Subscript(value=table):
            return is_literal(table, scope)
        case ast.JoinedStr(values=parts):
            return all(is_literal(p.value, scope) for p in parts if not is_text(p))
    return is_text(node)


def is_text(node):
    return isinstance(node, ast.Constant)


def computed_wordings(sources):
    trees = [ast.parse(source) for source in sources if "Reason" in source or "Finding" in source]
    scopes = [top for tree in trees for top in tree.body]
    places = {"Reason": 1} | {
        function.name: place
        for scope in scopes
        for function in ast.walk(scope)
        if isinstance(function, ast.FunctionDef)
        for place, parameter in enumerate(function.args.args)
        if getattr(parameter.annotation, "id", "") == "LiteralString"
        if parameter.arg in ("wording", "cause")
    }
    return [
        ast.unparse(call)
        for scope in scopes
        for call in ast.walk(scope)
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in places
        if not ast.unparse(call).startswith(TRUSTED)
        and not is_literal(call.args[places[call.func.id]], scope)
    ]


def test_every_wording_is_written_in_the_source():
    files = [file for folder in ("services", "clients") for file in (ROOT / folder).rglob("*.py")]

    assert computed_wordings(f.read_text("utf-8") for f in files if f.name != "reasons.py") == []


@pytest.mark.parametrize(
    "wording", ["reply", "f'it said {reply}'", "'it said ' + reply", "said", "reply[:9]"]
)
def test_a_reply_in_the_wording_is_found(wording):
    source = f"def check(reply: str):\n said = reply.lower()\n return Reason('code', {wording})"

    assert computed_wordings([source])
