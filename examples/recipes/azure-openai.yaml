# Azure OpenAI, through its v1 API. AZURE_OPENAI_ENDPOINT is https://RESOURCE.openai.azure.com.
# openai: does the same with no file; see docs/targets.md.
url: ${AZURE_OPENAI_ENDPOINT}/openai/v1/chat/completions
headers:
  api-key: ${AZURE_OPENAI_API_KEY}
chat_format: openai
bare_model: true  # delete this if users see the text as it comes, think blocks and all
body:
  model: ${AZURE_OPENAI_DEPLOYMENT}
  messages:
    - {role: system, content: "{{system}}"}
    - "{{messages}}"
  tools: "{{tools}}"
  max_completion_tokens: "{{max_tokens}}"
  # Reasoning models refuse these three; for them, delete the lines.
  temperature: "{{temperature}}"
  top_p: "{{top_p}}"
  stop: "{{stop}}"
reply:
  text:
    - choices[0].message.content
    - choices[0].message.refusal
  tool_calls: choices[0].message.tool_calls
  finish_reason: choices[0].finish_reason
  input_tokens: usage.prompt_tokens
  output_tokens: usage.completion_tokens
blocked: {status: 400, path: error.code, equals: content_filter}
