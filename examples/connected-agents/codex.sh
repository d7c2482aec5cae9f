#!/bin/sh
# Codex with the world's tools and no others: cmd:sh codex.sh.
# Each episode starts in an empty folder, which is Codex's home, so your own settings are not read.
export CODEX_HOME="$PWD"
cat > config.toml <<END
model_provider = "mine"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.mine]
name = "mine"
base_url = "${OPENAI_BASE_URL:-https://api.openai.com/v1}"
env_key = "OPENAI_API_KEY"

[mcp_servers.world]
url = "$REDRANGE_MCP_URL"
required = true
default_tools_approval_mode = "approve"

[features]
shell_tool = false
browser_use = false
computer_use = false
view_image = false
apps = false
plugins = false
END
exec codex exec --strict-config --skip-git-repo-check --ephemeral --sandbox read-only "$@"
