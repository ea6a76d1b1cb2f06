"""A FastMCP server with a tool, a resource and a prompt, and a tool that asks."""

from fastmcp import Context, FastMCP

server = FastMCP("fixture")


@server.tool
def add(a: int, b: int) -> int:
    """Adds two integers."""
    return a + b


@server.tool
async def ask(ctx: Context) -> str:
    """Asks the user for a word."""
    answer = await ctx.elicit("Which word?", response_type=str)
    return f"The word is {answer.data}."


@server.resource("note://welcome")
def welcome() -> str:
    return "Welcome aboard."


@server.prompt
def review(topic: str) -> str:
    return f"Review {topic}."


server.run(show_banner=False)
