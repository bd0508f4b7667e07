"""A real MCP server, built with the official SDK. Run as a script, it serves over stdio."""

import json
import os
import sys
from typing import Any

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.types import EmbeddedResource, TextResourceContents

ROWS = [{"region": "EMEA", "total": 5}]


def build():
    server = MCPServer("analyst", log_level="CRITICAL")

    @server.tool()
    async def ask(question: str, history: list[dict] | None = None, session: str = "") -> dict[str, Any]:
        if question == "slow":
            await anyio.sleep(60)
        if question == "raise":
            raise ValueError("no warehouse")
        if question == "exit":
            print("out of memory", file=sys.stderr, flush=True)
            os._exit(1)
        return {"answer": f"{question} after {len(history or ())}", "rows": ROWS, "model": str(os.getpid())}

    @server.tool()
    def say(text: str) -> str:
        return text

    @server.tool()
    def table(question: str) -> list[dict]:
        return ROWS

    @server.tool()
    def untyped(question: str):
        resource = EmbeddedResource(type="resource", resource=TextResourceContents(uri="x://a", text="EMEA led."))
        return {"blocks": ROWS * 2, "array": json.dumps(ROWS * 2), "resource": ["See:", resource]}[question]

    return server


if __name__ == "__main__":
    build().run()
