"""Replaces a request's credentials with variables. Their values stay in memory."""

import os
import re
from base64 import b64encode
from urllib.parse import quote, unquote

from redrange.cli.exits import Failure
from redrange.cli.init.curl import Request
from redrange.cli.init.slots import (
    CLOSE,
    MARKED,
    OPEN,
    VARIABLE,
    map_texts,
    name_at,
    path_to,
    put,
    snake_case,
    variable,
)
from redrange.common.config.yaml_files import Place, leaves
from redrange.common.markers import MASK

SECRET_NAME = re.compile(
    r"secret|passw|passphrase|passcode|credential|[cx]srf|(?<!max_)token(?![si])|apikey|^code$"
    r"|(^|_)(key|pass|pwd|o?auth|authorization|authentication|jwt|sig|signature|hmac|nonce|pin|otp"
    r"|bearer|cookie|session|sid|ticket|(access|invite)_code)($|_)"
)
PUBLIC_HEADER = re.compile(
    r"content_type|accept\w*|user_agent|origin|referer|x_requested_with|hx_\w+|x_stainless_\w+"
    r"|(\w+_)?(version|beta|model|locale|lang|language|timezone|platform|title|stream|mode)"
)
UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.I)
LIKE_A_TOKEN = re.compile(
    r"\beyJ[\w-]+\.[\w.-]+|\b[sprg]s?k[-_][\w-]{12,}"
    r"|[\w+=-]*?(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}[\w+=-]*"
    r"|(?<![\w-])(?=[\w-]*[a-z]\d*[A-Z])(?=[\w-]*\d[A-Za-z]+\d)[\w-]{20,}",
    re.A,
)
LONGEST_SEARCHED = 4000
# A shorter value may stand in other text by chance.
SHORTEST_REPEATED = 8


def is_credential(place: Place, value: object) -> bool:
    if type(value) not in (str, int) or value == "":
        return False
    return any(SECRET_NAME.search(snake_case(step)) for step in place[1:])


class Credentials:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._parts: list[str] = []
        # What the user is to put in each variable of our making.
        self.meanings: dict[str, str] = {}

    def take_from(self, request: Request) -> None:
        file = request.file
        if request.login and "Authorization" not in file["headers"]:
            login = self.filled(request.login)
            user, _, password = login.partition(":")
            self._parts.append(password or user)
            meaning = "the output of: printf %s 'USER:PASSWORD' | base64"
            encoded = b64encode(f"{user}:{password}".encode()).decode()
            file["headers"]["Authorization"] = f"Basic {self._add('basic_auth', encoded, meaning)}"
        sent = {key: file[key] for key in ("headers", "query", "body") if key in file}
        for place, value in list(leaves(sent)):
            if place[0] == "headers":
                put(file, place, self._header(str(place[1]), value))
            elif is_credential(place, value) and OPEN not in str(value):
                put(file, place, self._add(name_at(place), str(value), path_to(place)))
            elif isinstance(value, str) and "model" not in name_at(place):
                put(file, place, self._without_tokens(value, name_at(place), path_to(place)))
        for place, value in list(leaves({"each": file.get("each", {})})):
            if is_credential(place, value) and OPEN not in str(value):
                put(file, place, self._add(name_at(place), str(value), path_to(place)))
        *origin, path = re.split(r"(?<![:/])(?=/)", file["url"], maxsplit=1)
        if origin:
            path = UUID.sub(lambda id_: self._add("url_id", id_[0], "the id in the URL"), path)
            file["url"] = origin[0] + self._without_tokens(path, "url_key", "the URL")
        file.update(map_texts(file, self._without_repeats))

    def values_for(self, data: object) -> dict[str, str]:
        texts = (value for _, value in leaves(data) if isinstance(value, str))
        return {name: self._value(name) for text in texts for name in VARIABLE.findall(text)}

    def filled(self, text: str) -> str:
        return VARIABLE.sub(lambda found: self._value(found[1]), text)

    def masked(self, text: str) -> str:
        """A server may repeat a credential, or one cookie of several."""
        values = [*self._values.values(), *self._parts]
        values += [part for one in values for part in re.split(r"[\s;=]+", one) if len(part) > 5]
        forms = {form for one in values for form in (one, quote(one, safe=""), unquote(one)) if one}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, MASK)
        return text

    def _value(self, name: str) -> str:
        if name not in self._values:
            if not (value := os.environ.get(name, "").strip()):
                raise Failure(f"the command uses ${name}, which is not set; export it first")
            self._values[name] = value
        return self._values[name]

    def _header(self, name: str, value: str) -> str:
        key = snake_case(name)
        if key.endswith("referer"):
            return self._without_tokens(re.sub(r"[?#].*|(?<=//)[^/]*@", "", value), key, name)
        if PUBLIC_HEADER.fullmatch(key) and not SECRET_NAME.search(key):
            return value
        if key == "cookie" and OPEN in value:
            return "; ".join(self._cookie(pair.strip()) for pair in value.split(";"))
        if OPEN in value or (len(value) < 6 and not SECRET_NAME.search(key)):
            return self._without_tokens(value, key, f"the header {name}")
        if scheme := re.fullmatch(r"([A-Za-z-]+) +(\S+)", value if "authorization" in key else ""):
            meaning = f"the header {name}, after {scheme[1]}"
            return f"{scheme[1]} {self._add('token', scheme[2], meaning)}"
        meaning = f"the header {name}"
        if key == "cookie":
            names = re.findall(r"(?:^|;)\s*([^=;]+)=", value)
            meaning = "the cookies, as " + "; ".join(f"{one}=..." for one in names)
        return self._add(key.removeprefix("x_"), value, meaning)

    def _cookie(self, pair: str) -> str:
        name, _, value = pair.partition("=")
        if OPEN in pair or not value:
            return pair
        return f"{name}={self._add(snake_case(name), value, f'the cookie {name}')}"

    def _without_tokens(self, text: str, name: str, where: str) -> str:
        def replace(word: re.Match[str]) -> str:
            if word[1] or len(word[0]) > LONGEST_SEARCHED:
                return word[0] if word[1] else self._add(name, word[0], where)
            meaning = where if word[0] == text else f"what looks like an API key in {where}"
            return LIKE_A_TOKEN.sub(lambda token: self._add(name, token[0], meaning), word[0])

        return re.sub(rf"{MARKED.pattern}|[\w.+=-]+", replace, text)

    def _without_repeats(self, text: str) -> str:
        for name in self.meanings:
            if len(value := self._values[name]) >= SHORTEST_REPEATED:
                pieces = re.split(f"({OPEN}.*?{CLOSE})", text)
                pieces[::2] = [piece.replace(value, variable(name)) for piece in pieces[::2]]
                text = "".join(pieces)
        return text

    def _add(self, hint: str, value: str, meaning: str) -> str:
        name = next((name for name in self.meanings if self._values[name] == value), "")
        if not name:
            name = stem = "APP_" + re.sub(r"\W", "", hint.upper(), flags=re.A).removeprefix("APP_")
            while name in self._values or os.environ.get(name, value) != value:
                name = f"{stem}_{int(name[len(stem) + 1 :] or 1) + 1}"
            self._values[name], self.meanings[name] = value, meaning
        return variable(name)
