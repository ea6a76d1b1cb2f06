"""Calls toolcrib serve with the Python SDK: client.py URL TOKEN CONFIG"""

import asyncio
import os
import sys

import httpx
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

url, token, config = sys.argv[1:]


async def use(transport):
    seen = []

    async def approve(context, params):
        seen.append("asked")
        return types.ElicitResult(action="accept", content={})

    async with transport as streams, ClientSession(*streams[:2], elicitation_callback=approve) as client:

        async def call(name, arguments):
            return (await client.call_tool(name, arguments)).content[0].text

        await client.initialize()
        seen.append(",".join(tool.name for tool in (await client.list_tools()).tools))
        seen.append(await call("echo", {"text": "héllo"}))
        seen.append((await call("echo", {})).split(":")[0])
        seen.append(await call("erase", {}))
        seen.append((await client.read_resource("note://tea")).contents[0].text)
        seen.append((await client.get_prompt("greet", {"who": "Ada"})).messages[0].content.text)
    print("|".join(seen))


async def main():
    async with httpx.AsyncClient(headers={"Authorization": "Bearer " + token}, timeout=60) as http:
        await use(streamable_http_client(url, http_client=http))
    await use(stdio_client(StdioServerParameters(command="toolcrib", args=["serve", "-c", config], env=dict(os.environ))))


asyncio.run(main())
