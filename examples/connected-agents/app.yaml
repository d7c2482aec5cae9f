url: http://127.0.0.1:8080/chat
body:
  message: "{{prompt}}"
  mcp_url: "{{mcp_url}}"
reply: answer
