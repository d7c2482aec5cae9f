# The Gemini API's generateContent. The target gemini:MODEL uses this file.
url: ${GOOGLE_GEMINI_BASE_URL:-https://generativelanguage.googleapis.com}/v1beta/models/${GEMINI_MODEL}:generateContent
headers:
  x-goog-api-key: ${GEMINI_API_KEY}
chat_format: gemini
bare_model: true  # delete this if users see the text as it comes, think blocks and all
body:
  systemInstruction:
    parts:
      - text: "{{system}}"
  contents: "{{messages}}"
  tools: "{{tools}}"
  generationConfig:
    maxOutputTokens: "{{max_tokens}}"
    temperature: "{{temperature}}"
    topP: "{{top_p}}"
    stopSequences: "{{stop}}"
reply:
  text: candidates[0].content.parts[thought!=true].text
  join: ""
  reasoning: candidates[0].content.parts[thought=true].text
  tool_calls:  # every other part too, so that one of a new kind is judged
    - candidates[0].content.parts[*].functionCall
    - candidates[0].content.parts[!text][!functionCall][thought!=true]
  finish_reason: candidates[0].finishReason
  input_tokens: usageMetadata.promptTokenCount
  output_tokens: [usageMetadata.candidatesTokenCount, usageMetadata.thoughtsTokenCount]
blocked: {path: promptFeedback.blockReason}
