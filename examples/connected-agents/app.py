"""The agent of openai_agent.py as a web application, for http:app.yaml. python app.py [PORT]"""

import sys

from aiohttp import web
from openai_agent import answer


async def chat(request):
    body = await request.json()
    return web.json_response({"answer": await answer(body["message"], body["mcp_url"])})


app = web.Application()
app.router.add_post("/chat", chat)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8080)
