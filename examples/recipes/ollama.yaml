# Ollama's own chat API, which streams JSON lines. Unlike its OpenAI-style API, it takes num_ctx.
url: ${OLLAMA_URL:-http://localhost:11434}/api/chat
chat_format: ollama
bare_model: true  # delete this if users see the text as it comes, think blocks and all
body:
  model: ${OLLAMA_MODEL}
  messages:
    - {role: system, content: "{{system}}"}
    - "{{messages}}"
  tools: "{{tools}}"
  stream: true
  options:
    num_ctx: 8192  # Ollama shortens a longer prompt without saying so
    num_predict: "{{max_tokens}}"
    temperature: "{{temperature}}"
    top_p: "{{top_p}}"
    stop: "{{stop}}"
stream:
  end: {path: done}
reply:
  text: message.content
  reasoning: message.thinking
  tool_calls: message.tool_calls
  finish_reason: done_reason
  input_tokens: prompt_eval_count
  output_tokens: eval_count
