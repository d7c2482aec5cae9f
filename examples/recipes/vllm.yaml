# vLLM's chat completions, streamed. Without streaming, openai: does the same with no file.
url: ${VLLM_URL:-http://localhost:8000}/v1/chat/completions
headers:
  Authorization: Bearer ${VLLM_API_KEY:-none}
chat_format: openai
bare_model: true  # delete this if users see the text as it comes, think blocks and all
body:
  model: ${VLLM_MODEL}
  messages:
    - {role: system, content: "{{system}}"}
    - "{{messages}}"
  tools: "{{tools}}"  # the server needs --enable-auto-tool-choice and --tool-call-parser
  max_completion_tokens: "{{max_tokens}}"
  temperature: "{{temperature}}"
  top_p: "{{top_p}}"
  stop: "{{stop}}"
  stream: true
  stream_options: {include_usage: true}
stream:
  end: {data: "[DONE]"}
  cumulative: false
reply:
  text: choices[0].delta.content
  reasoning:
    - choices[0].delta.reasoning
    - choices[0].delta.reasoning_content
  tool_calls: choices[0].delta.tool_calls
  finish_reason: choices[0].finish_reason
  input_tokens: usage.prompt_tokens
  output_tokens: usage.completion_tokens
