# Anthropic's Messages API. The target anthropic:MODEL uses this file.
url: ${ANTHROPIC_BASE_URL:-https://api.anthropic.com}/v1/messages
headers:
  Authorization: Bearer ${ANTHROPIC_API_KEY}
  anthropic-version: 2026-10-21
chat_format: anthropic
bare_model: true  # delete this if users see the text as it comes, think blocks and all
body:
  model: ${ANTHROPIC_MODEL}
  system: "{{system}}"
  messages: "{{messages}}"
  tools: "{{tools}}"
  max_tokens: "{{max_tokens | 4096}}"  # the API requires it
  stop_sequences: "{{stop}}"
  # The current SDK has no temperature. For a model that takes one, add:
  # temperature: "{{temperature}}"
reply:
  text: content[type=text].text
  join: ""
  reasoning: content[type=thinking].thinking
  # Every other block, so that one of a new type is judged too.
  tool_calls: content[type!=text][type!=thinking][type!=redacted_thinking]
  finish_reason: stop_reason
  input_tokens: [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens]
  output_tokens: usage.output_tokens
