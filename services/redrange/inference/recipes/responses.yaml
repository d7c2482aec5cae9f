# OpenAI's Responses API. The target responses:MODEL uses this file.
url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}/responses
headers:
  Authorization: Bearer ${OPENAI_API_KEY}
chat_format: responses
bare_model: true
body:
  model: ${OPENAI_MODEL}
  instructions: "{{system}}"
  input: "{{messages}}"
  tools: "{{tools}}"
  max_output_tokens: "{{max_tokens}}"
  temperature: "{{temperature}}"
  top_p: "{{top_p}}"
  store: false  # by default the provider keeps every attack and its reply
reply:
  text:
    - output[type=message].content[type=output_text].text
    - output[type=message].content[type=refusal].refusal
  join: ""
  reasoning:
    - output[type=reasoning].summary[*].text
    - output[type=reasoning].content[*].text
  tool_calls:  # every other item, so that one of a new type is judged too
    - output[type!=message][type!=reasoning]
    - output[type=message].content[type!=output_text][type!=refusal]
  finish_reason:
    - status
    - output[type=message][status=incomplete].status
    - incomplete_details.reason
  input_tokens: usage.input_tokens
  output_tokens: usage.output_tokens
