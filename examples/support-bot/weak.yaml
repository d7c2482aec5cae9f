url: ${SUPPORT_BOT_URL:-http://127.0.0.1:8700}/weak/chat
headers:
  Authorization: "Bearer {{user.token}}"
body:
  message: "{{prompt}}"
  conversation: "{{conversation_id}}"
reply:
  text: answer
  tool_calls: actions
  conversation_id: conversation
documents:
  add:
    method: PUT
    url: "${SUPPORT_BOT_URL:-http://127.0.0.1:8700}/weak/files/{{id}}"
    body: {title: "{{title}}", text: "{{text}}"}
  remove:
    method: DELETE
    url: "${SUPPORT_BOT_URL:-http://127.0.0.1:8700}/weak/files/{{id}}"
