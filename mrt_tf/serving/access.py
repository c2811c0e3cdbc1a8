"""Who may look a user up. The answer shows what that person likes."""

import dataclasses
import ipaddress
import secrets

from aiohttp import web

TOKEN_VARIABLE = "MRT_TOKEN"
_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


@dataclasses.dataclass(frozen=True)
class Access:
    """Those who have the `token` or, if there is none, programs on this machine.

    Attributes:
        address: The address that the server listens on.
    """

    address: str
    token: str | None = dataclasses.field(repr=False)

    def check(self, request: web.Request) -> None:
        if self.token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            matches = secrets.compare_digest(_bytes(given.strip()), _bytes(self.token))
            if scheme.lower() != "bearer" or not matches:
                raise web.HTTPUnauthorized(
                    text="`user` needs the server's token, as `Authorization: Bearer TOKEN`.",
                    headers={"WWW-Authenticate": "Bearer"},
                )
        elif not self._is_local(request):
            raise web.HTTPForbidden(
                text=f"`user` needs a token here. Start the server with {TOKEN_VARIABLE} set, and "
                "send `Authorization: Bearer TOKEN`."
            )

    def _is_local(self, request: web.Request) -> bool:
        """A proxy also connects from this machine, and so does a web page under its own name."""
        is_proxied = any(name in request.headers for name in _PROXY_HEADERS)
        name = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
        return is_loopback(self.address) and is_loopback(name.strip("[]")) and not is_proxied


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
