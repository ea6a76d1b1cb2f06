# Real MCP peers for the interop tests and the gateway benchmark. Sourced by .ci/run.

mcp_dir="$TOOLCRIB_CI_CACHE/mcp"
mcp_packages="
  @modelcontextprotocol/conformance@0.2.0-alpha.12
  @modelcontextprotocol/inspector@2.19.0
  @modelcontextprotocol/sdk@1.32.3
  @modelcontextprotocol/client@2.6.0
  @modelcontextprotocol/server@2.6.0
  @modelcontextprotocol/node@2.1.2
  @modelcontextprotocol/server-everything@2026.8.31
  @modelcontextprotocol/server-filesystem@2026.8.31
  @modelcontextprotocol/server-memory@2026.8.31
  supergateway@4.0.0"

mkdir -p "$mcp_dir/npm"
# The conformance suite crashes on Node 20.
if [ ! -x "$mcp_dir/node/bin/node" ]; then
  micromamba create -q -y -p "$mcp_dir/node" --override-channels -c conda-forge nodejs=24
fi
# Python stays unpinned: with 3.13 the solver falls back to a FastMCP that does not start.
if [ ! -x "$mcp_dir/python/bin/fastmcp" ]; then
  micromamba create -q -y -p "$mcp_dir/python" --override-channels -c conda-forge fastmcp=3.1.0
fi

export PATH="$mcp_dir/npm/node_modules/.bin:$mcp_dir/node/bin:$PATH:$mcp_dir/python/bin"

if [ "$(cat "$mcp_dir/npm/installed" 2>/dev/null)" != "$mcp_packages" ]; then
  # shellcheck disable=SC2086 # one word a package
  npm install --prefix "$mcp_dir/npm" --ignore-scripts --no-audit --no-fund --loglevel=error $mcp_packages &&
    printf %s "$mcp_packages" >"$mcp_dir/npm/installed"
fi

export TOOLCRIB_MCP_PYTHON="$mcp_dir/python/bin/python"           # has mcp and fastmcp
export TOOLCRIB_MCP_NODE_MODULES="$mcp_dir/npm/node_modules"      # has both TypeScript SDKs
export FASTMCP_CHECK_FOR_UPDATES=off MCP_INSPECTOR_SECRET_STORE=memory
unset mcp_dir mcp_packages
