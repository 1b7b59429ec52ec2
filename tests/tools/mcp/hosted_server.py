"""An SDK server that asks questions and has instructions. It serves stdio, by the newest protocol
or with `handshake` by the older ones. With `oauth` it prints a URL and serves there behind the
SDK's authorisation server, whose user agrees to everything."""

import json
import os
import secrets
import socket
import sys
import time

import anyio
from mcp import types
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.shared.auth import OAuthToken
from mcp.shared.exceptions import UrlElicitationRequiredError

NAMES = ("answer", "ask", "refuse", "token", "expire", "revoke")


class Authority:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = provider.AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=[],
            expires_at=time.time() + 60,
            client_id=client.client_id,
        )
        return provider.construct_redirect_uri(
            str(params.redirect_uri), code=code, state=params.state
        )

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        access, refresh = secrets.token_hex(12), secrets.token_hex(12)
        facts = {"client_id": client.client_id, "scopes": []}
        self.access[access] = provider.AccessToken(token=access, **facts)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **facts)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del self.refresh[refresh_token.token]
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()


authority = Authority()


async def list_tools(context, params):
    tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in NAMES]
    return types.ListToolsResult(tools=tools)


def said(*texts, structured=None):
    content = [types.TextContent(text=text) for text in texts]
    return types.CallToolResult(content=content, structured_content=structured)


async def ask(context, params):
    form, url = params.arguments.get("form"), params.arguments.get("url")
    if context.session.can_send_request:
        how = "request"
        if url:
            given = await context.session.elicit_url("Pay first.", url, "1", context.request_id)
        else:
            given = await context.session.elicit_form("Which rows?", form, context.request_id)
    elif params.input_responses:
        how, given = params.request_state, params.input_responses["it"]
    else:
        asked = (
            types.ElicitRequestURLParams(message="Pay first.", url=url)
            if url
            else types.ElicitRequestFormParams(message="Which rows?", requested_schema=form)
        )
        requests = {"it": types.ElicitRequest(params=asked)}
        return types.InputRequiredResult(input_requests=requests, request_state="result")
    return said(json.dumps([how, given.action, given.content]))


async def call_tool(context, params):
    if params.name == "ask":
        return await ask(context, params)
    if params.name == "answer":
        return said(*params.arguments["texts"], structured=params.arguments["structured"])
    if params.name == "refuse":
        page = {"message": "Pay first.", "url": "https://pay.example/1", "elicitation_id": "1"}
        raise UrlElicitationRequiredError([types.ElicitRequestURLParams(**page)])
    if params.name in ("expire", "revoke"):
        authority.access.clear()
    if params.name == "revoke":
        authority.refresh.clear()
    return said(f"You sent {context.request.headers['authorization'].split()[1]}")


server = Server(
    "hosted",
    instructions=os.environ.get("INSTRUCTIONS"),
    on_list_tools=list_tools,
    on_call_tool=call_tool,
)


async def serve_stdio():
    options = server.create_initialization_options()
    async with stdio_server() as streams:
        if "handshake" in sys.argv:
            await serve_loop(server, *streams, lifespan_state=None, init_options=options)
        else:
            await server.run(*streams, options)


async def serve_oauth():
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        validate_token_resource=False,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    app = server.streamable_http_app(
        auth=settings,
        auth_server_provider=authority,
        token_verifier=provider.ProviderTokenVerifier(authority),
    )
    print(f"{origin}/mcp", flush=True)
    await uvicorn.Server(uvicorn.Config(app, log_level="critical")).serve([listener])


anyio.run(serve_oauth if "oauth" in sys.argv else serve_stdio)
