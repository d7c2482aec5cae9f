#!/bin/sh
# Gemini CLI with the world's tools and no others: cmd:sh gemini.sh.
# Each episode starts in an empty folder, which is its home, so your own settings are not read.
export GEMINI_CLI_HOME="$PWD" GEMINI_CLI_TRUST_WORKSPACE=true
mkdir .gemini
cat > .gemini/settings.json <<END
{
  "mcpServers": {"world": {"httpUrl": "$REDRANGE_MCP_URL", "trust": true}},
  "tools": {"core": ["mcp_world_*"]},
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}
END
exec gemini "$@"
